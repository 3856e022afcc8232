#include "base/json_writer.h"

#include <bit>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/text.h"

namespace keylake {
namespace {

// How many bytes at the start need no escape. It tests eight at a time.
size_t plain_prefix(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto below = [](uint64_t bytes, uint8_t limit) {
    return (bytes - limit * kOnes) & ~bytes & 0x80 * kOnes;
  };
  size_t plain = 0;
  for (; plain + sizeof(uint64_t) <= text.size(); plain += sizeof(uint64_t)) {
    const auto bytes = load<uint64_t>(text.data() + plain);
    const uint64_t special =
        below(bytes, ' ') | below(bytes ^ '"' * kOnes, 1) | below(bytes ^ '\\' * kOnes, 1);
    if (special != 0) return plain + std::countr_zero(special) / 8;
  }
  while (plain < text.size() && static_cast<uint8_t>(text[plain]) >= ' ' && text[plain] != '"' &&
         text[plain] != '\\')
    ++plain;
  return plain;
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  text_ += ':';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  if (!is_utf8(text)) {
    fail<InvalidArgument>("the text '{}' is not UTF-8", percent_encode(text.substr(0, 60), " "));
  }
  raw("\"");
  for (size_t plain = 0; (plain = plain_prefix(text)) < text.size();
       text.remove_prefix(plain + 1)) {
    text_ += text.substr(0, plain);
    text_ += '\\';
    const std::string_view special = text.substr(plain, 1);
    special < " " ? text_ += "u00" + to_hex(special) : text_ += special;
  }
  text_ += text;
  text_ += '"';
  return *this;
}

JsonWriter& JsonWriter::integer(int64_t number) { return raw(std::to_string(number)); }

JsonWriter& JsonWriter::boolean(bool truth) { return raw(truth ? "true" : "false"); }

JsonWriter& JsonWriter::raw(std::string_view json) {
  if (after_value_) text_ += ',';
  text_ += json;
  after_value_ = true;
  return *this;
}

JsonWriter& JsonWriter::end_line() {
  text_ += '\n';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  raw({&bracket, 1});
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  text_ += bracket;
  after_value_ = true;
  return *this;
}

}  // namespace keylake
