// Dates as days, and timestamps as microseconds, since 1970. The time zone is always UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace keylake::expr {

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

constexpr int64_t floor_modulo(int64_t number, int64_t by) { return (number % by + by) % by; }
constexpr int64_t floor_divide(int64_t number, int64_t by) {
  return number / by - (number % by < 0 ? 1 : 0);
}

struct Date {
  int64_t year;
  int64_t month;
  int64_t day;
};

// These three throw Fault beyond the years -32767 to 32767.
Date date_of(int64_t days);
// Nothing if there is no such date.
std::optional<int64_t> days_of(Date date);
// The day stays, unless the month is too short for it.
int64_t add_months(int64_t days, int64_t months);

// Spark's forms: yyyy[-m[-d[ h[:m[:s[.f]]][zone]]]], with T for the space if wished, and a zone of
// Z, UTC or an offset. A date, and a timestamp that is not `zoned`, ignore what they cannot hold.
std::optional<int64_t> parse_date(std::string_view text);
std::optional<int64_t> parse_timestamp(std::string_view text, bool zoned);

std::string date_text(int64_t days);
std::string timestamp_text(int64_t micros);

}  // namespace keylake::expr
