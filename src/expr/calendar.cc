#include "expr/calendar.h"

#include <algorithm>
#include <chrono>

#include "expr/fault.h"

namespace keylake::expr {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kMaxYear = 32767;
constexpr int64_t kMaxDays = 11'000'000;

[[noreturn]] void out_of_range() { fault("the date is out of range"); }

class Fields {
 public:
  explicit Fields(std::string_view text) : rest_(text) {}

  bool ended() const { return rest_.empty(); }
  bool failed() const { return failed_; }

  bool accept(std::string_view start) {
    const bool found = rest_.starts_with(start);
    if (found) rest_.remove_prefix(start.size());
    return found;
  }

  std::string_view figures() {
    const std::string_view found = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(found.size());
    return found;
  }

  int64_t number(size_t fewest, size_t most, int64_t greatest) {
    const std::string_view found = figures();
    int64_t value = 0;
    for (const char figure : found.substr(0, most)) value = value * 10 + (figure - '0');
    failed_ = failed_ || found.size() < fewest || found.size() > most || value > greatest;
    return failed_ ? 1 : value;
  }

  // A time may follow only a whole date.
  std::optional<int64_t> date() {
    Date date{.year = number(4, 5, kMaxYear), .month = 1, .day = 1};
    if (!ended()) date.month = accept("-") ? number(1, 2, 12) : 0;
    if (!ended()) date.day = accept("-") ? number(1, 2, 31) : 0;
    if (failed_ || !(ended() || accept(" ") || accept("T"))) return std::nullopt;
    return days_of(date);
  }

  int64_t time() {
    int64_t micros = number(1, 2, 23) * kHour;
    if (accept(":")) micros += number(1, 2, 59) * kMinute;
    if (accept(":")) micros += number(1, 2, 59) * kSecond;
    if (!accept(".")) return micros;
    for (int64_t worth = kSecond; const char figure : figures())
      micros += (figure - '0') * (worth /= 10);
    return micros;
  }

  int64_t offset() {
    accept(" ");
    if (accept("Z") || (accept("UTC") && ended()) || ended()) return 0;
    const bool behind = accept("-");
    failed_ = failed_ || !(behind || accept("+"));
    const int64_t lead = number(1, 4, 1800);
    const int64_t minutes = lead >= 100 ? lead / 100 * 60 + lead % 100
                                        : lead * 60 + (accept(":") ? number(1, 2, 59) : 0);
    failed_ = failed_ || minutes > 18 * 60;
    return (behind ? -minutes : minutes) * kMinute;
  }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace

Date date_of(int64_t days) {
  if (days < -kMaxDays || days > kMaxDays) out_of_range();
  const chrono::year_month_day date{chrono::sys_days(chrono::days(days))};
  return {static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day())};
}

std::optional<int64_t> days_of(Date date) {
  if (date.year < -kMaxYear || date.year > kMaxYear) out_of_range();
  if (date.month < 1 || date.month > 12 || date.day < 1 || date.day > 31) return std::nullopt;
  const chrono::year_month_day civil{chrono::year(static_cast<int>(date.year)),
                                     chrono::month(date.month), chrono::day(date.day)};
  if (!civil.ok()) return std::nullopt;
  return chrono::sys_days(civil).time_since_epoch().count();
}

int64_t add_months(int64_t days, int64_t months) {
  Date date = date_of(days);
  if (months < -24 * kMaxYear || months > 24 * kMaxYear) out_of_range();
  const int64_t month = date.year * 12 + date.month - 1 + months;
  for (date = {floor_divide(month, 12), floor_modulo(month, 12) + 1, date.day};; --date.day) {
    if (const auto found = days_of(date)) return *found;
  }
}

std::optional<int64_t> parse_date(std::string_view text) { return Fields(text).date(); }

std::optional<int64_t> parse_timestamp(std::string_view text, bool zoned) {
  Fields fields(text);
  const std::optional<int64_t> days = fields.date();
  if (!days) return std::nullopt;
  const int64_t time = fields.ended() ? 0 : fields.time();
  const int64_t offset = fields.offset();
  if (fields.failed() || !fields.ended()) return std::nullopt;
  return *days * kDay + time - (zoned ? offset : 0);
}

std::string date_text(int64_t days) {
  const auto [year, month, day] = date_of(days);
  const char* sign = year > 9999 ? "+" : "";
  return fmt::format("{}{:04}-{:02}-{:02}", year < 0 ? "-" : sign, std::abs(year), month, day);
}

std::string timestamp_text(int64_t micros) {
  const int64_t time = floor_modulo(micros, kDay);
  std::string text =
      fmt::format("{} {:02}:{:02}:{:02}.{:06}", date_text(floor_divide(micros, kDay)), time / kHour,
                  time % kHour / kMinute, time % kMinute / kSecond, time % kSecond);
  text.resize(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

}  // namespace keylake::expr
