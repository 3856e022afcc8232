#include "input/text_values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>

#include "input/json_values.h"

namespace keylake::cli {
namespace {

using Id = arrow::Type;

[[noreturn]] void reject(const arrow::StringArray& texts, int64_t index,
                         const std::string& wanted) {
  throw BadValue(index, fmt::format("'{}' is not {}", texts.GetView(index).substr(0, 100), wanted));
}

std::string description_of(const arrow::DataType& type) {
  if (type.id() == Id::DATE32) return "a date such as 2026-01-31";
  if (type.id() != Id::TIMESTAMP) return "a value of the type " + type.ToString();
  return static_cast<const arrow::TimestampType&>(type).timezone().empty()
             ? "a time with no zone, such as 2026-01-31T09:00:00"
             : "a time with a zone, such as 2026-01-31T09:00:00Z";
}

Array parse_hexadecimal(const arrow::StringArray& texts) {
  arrow::BinaryBuilder builder;
  for (int64_t i = 0; i < texts.length(); ++i) {
    const std::string_view text = texts.GetView(i);
    std::vector<uint8_t> bytes(text.size() / 2);
    bool valid = text.size() % 2 == 0;
    for (size_t at = 0; valid && at < bytes.size(); ++at) {
      const char* pair = text.data() + 2 * at;
      valid = std::from_chars(pair, pair + 2, bytes[at], 16).ptr == pair + 2;
    }
    if (!valid) reject(texts, i, "hexadecimal");
    ok(texts.IsNull(i) ? builder.AppendNull()
                       : builder.Append(bytes.data(), static_cast<int32_t>(bytes.size())));
  }
  return ok(builder.Finish());
}

Array parse_nested(const arrow::StringArray& texts, const Type& type) {
  std::vector<JsonValue> values(texts.length());
  JsonValues pointers;
  for (int64_t i = 0; i < texts.length(); ++i) {
    try {
      if (texts.IsValid(i)) values[i] = parse_json(texts.GetView(i));
    } catch (const InvalidArgument&) {
      reject(texts, i, "JSON");
    }
    pointers.push_back(&values[i]);
  }
  return json_array(pointers, type);
}

// Trims each value, and makes null words null.
Array tidy(const arrow::StringArray& texts) {
  std::vector<std::optional<std::string_view>> tidied;
  tidied.reserve(texts.length());
  for (const std::optional<std::string_view> given : texts) {
    std::string_view text = given.value_or("");
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    text = text.substr(0, text.find_last_not_of(" \t") + 1);
    tidied.push_back(is_null_word(text) ? std::nullopt : std::optional(text));
  }
  return text_array(tidied);
}

// A fraction may round to the nearest float, but no number may overflow, and no integer change.
void require_exact(const arrow::StringArray& texts, const arrow::Array& floats) {
  const Array wide = ok(arrow::compute::Cast(floats, arrow::float64()));
  for (int64_t i = 0; i < texts.length(); ++i) {
    const double number = static_cast<const arrow::DoubleArray&>(*wide).Value(i);
    if (texts.IsNull(i) || std::abs(number) < 0x1p24) continue;
    const std::string_view text = texts.GetView(i);
    const bool overflows = std::isinf(number) && text.find_first_of("iI") == std::string_view::npos;
    const bool is_whole = text.find_first_not_of("-0123456789") == std::string_view::npos;
    if (overflows || (is_whole && fmt::format("{:.0f}", number) != text))
      reject(texts, i, description_of(*floats.type()));
  }
}

// Arrow reads 0xFF into a byte as -1, and does not tell which value it failed on.
Array parse_scalars(const arrow::StringArray& texts, const Type& type) {
  for (int64_t i = 0; i < texts.length(); ++i) {
    const std::string_view text = texts.GetView(i);
    if (text.size() > 1 && (text[1] == 'x' || text[1] == 'X'))
      reject(texts, i, description_of(*type));
  }
  auto parsed = arrow::compute::Cast(texts, type);
  for (int64_t i = 0; !parsed.ok() && i < texts.length(); ++i) {
    if (!arrow::compute::Cast(*texts.Slice(i, 1), type).ok())
      reject(texts, i, description_of(*type));
  }
  if (parsed.ok() && arrow::is_floating(type->id())) require_exact(texts, **parsed);
  return ok(std::move(parsed));
}

}  // namespace

bool is_null_word(std::string_view text) {
  constexpr std::array<std::string_view, 7> kWords = {"",     "NA",   "N/A", "#N/A",
                                                      "null", "NULL", "\\N"};
  return std::ranges::find(kWords, text) != kWords.end();
}

Array text_array(const std::vector<std::optional<std::string_view>>& texts) {
  arrow::StringBuilder builder;
  for (const auto& text : texts) ok(text ? builder.Append(*text) : builder.AppendNull());
  return ok(builder.Finish());
}

Array parse_texts(const Array& texts, const Type& type) {
  const auto& given = static_cast<const arrow::StringArray&>(*texts);
  if (type->id() == Id::STRING) return texts;
  if (type->id() == Id::BINARY) return parse_hexadecimal(given);
  const Array tidied = tidy(given);
  const auto& words = static_cast<const arrow::StringArray&>(*tidied);
  return arrow::is_nested(type->storage_id()) ? parse_nested(words, type)
                                              : parse_scalars(words, type);
}

}  // namespace keylake::cli
