#include "base/json.h"

#include "base/fail.h"
#include "base/text.h"

namespace keylake {
namespace {

template <class T>
T as(simdjson::dom::element element, std::string_view wanted) {
  T value{};
  if (element.get(value) != simdjson::SUCCESS) {
    fail<Corrupt>("expected {} in JSON, found {}", wanted,
                  utf8_prefix(simdjson::minify(element), 60));
  }
  return value;
}

}  // namespace

std::optional<Json> Json::find(std::string_view name) const {
  simdjson::dom::element member;
  const auto object = as<simdjson::dom::object>(element_, "an object");
  if (object.at_key(name).get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  return Json(member);
}

Json Json::operator[](std::string_view name) const {
  if (const auto member = find(name)) return *member;
  fail<Corrupt>("the JSON member '{}' is missing", name);
}

std::string Json::string() const { return std::string(as<std::string_view>(element_, "a string")); }
int64_t Json::integer() const { return as<int64_t>(element_, "an integer"); }
bool Json::boolean() const { return as<bool>(element_, "true or false"); }
std::string Json::text() const { return simdjson::minify(element_); }

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  for (const auto item : as<simdjson::dom::array>(element_, "an array")) items.emplace_back(item);
  return items;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> members;
  for (const auto member : as<simdjson::dom::object>(element_, "an object")) {
    members.emplace_back(member.key, Json(member.value));
  }
  return members;
}

std::vector<std::string> Json::strings() const {
  std::vector<std::string> strings;
  for (const Json& item : items()) strings.push_back(item.string());
  return strings;
}

std::string Json::string_or_empty(std::string_view name) const {
  const auto member = find(name);
  return member ? member->string() : std::string();
}

int64_t Json::integer_or(std::string_view name, int64_t otherwise) const {
  const auto member = find(name);
  return member ? member->integer() : otherwise;
}

bool Json::boolean_or(std::string_view name, bool otherwise) const {
  const auto member = find(name);
  return member ? member->boolean() : otherwise;
}

std::vector<Json> Json::items(std::string_view name) const {
  const auto member = find(name);
  return member ? member->items() : std::vector<Json>();
}

std::vector<std::string> Json::strings(std::string_view name) const {
  const auto member = find(name);
  return member ? member->strings() : std::vector<std::string>();
}

StringMap Json::string_map(std::string_view name) const {
  StringMap map;
  if (const auto object = find(name)) {
    for (const auto& [key, value] : object->members()) {
      if (!value.is_null()) map.emplace(key, value.is_string() ? value.string() : value.text());
    }
  }
  return map;
}

Json JsonParser::parse(std::string_view text) {
  simdjson::dom::element root;
  const simdjson::error_code error = parser_.parse(text.data(), text.size()).get(root);
  if (error != simdjson::SUCCESS) fail<Corrupt>("bad JSON: {}", simdjson::error_message(error));
  return Json(root);
}

}  // namespace keylake
