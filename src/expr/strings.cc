// The functions of strings. Lengths and places count code points, from 1.
#include <clocale>
#include <cwctype>

#include "base/text.h"
#include "expr/functions.h"

namespace keylake::expr {
namespace {

using Text = std::string_view;

constexpr size_t kMaxStringBytes = 256 << 20;

void require_room(size_t bytes) {
  if (bytes > kMaxStringBytes) fault("the string would be longer than 256 MB");
}

// The offset that is `count` characters after `from`, or else the end.
size_t advance(Text text, size_t from, int64_t count) {
  for (; count > 0 && from < text.size(); --count) {
    do ++from;
    while (from < text.size() && !starts_code_point(text[from]));
  }
  return from;
}

Text substring(Text text, int64_t place, int64_t length) {
  const int64_t start =
      place < 0 ? count_code_points(text) + place : std::max<int64_t>(place - 1, 0);
  const size_t begin = advance(text, 0, start);
  return text.substr(begin, advance(text, begin, length + std::min<int64_t>(start, 0)) - begin);
}

std::string with_case(Text text, bool upper) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::string changed;
  for (size_t at = 0; at < text.size();) {
    uint32_t letter = next_code_point(text, at).value_or('?');
    if (unicode == nullptr)
      fault("changing case needs the C.UTF-8 locale, which this system lacks");
    letter = upper ? towupper_l(letter, unicode) : towlower_l(letter, unicode);
    append_utf8(letter, changed);
  }
  return changed;
}

// Greedy, and goes back only to the latest %, so it takes at most length × length steps.
bool is_like(Text text, Text pattern, Text escape) {
  size_t at = 0;
  size_t next = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  while (at < text.size() || next < pattern.size()) {
    const bool escaped = next < pattern.size() && pattern.substr(next).starts_with(escape);
    const size_t start = next + (escaped ? escape.size() : 0);
    const Text symbol = pattern.substr(start, advance(pattern, start, 1) - start);
    if (escaped && symbol != "%" && symbol != "_" && symbol != escape) {
      fault("in a pattern, {} may escape only %, _ or itself", escape);
    }
    next = start + symbol.size();
    if (!escaped && symbol == "%") {
      retry = {at, next};
    } else if (at < text.size() && !symbol.empty() &&
               ((!escaped && symbol == "_") || text.substr(at).starts_with(symbol))) {
      at = advance(text, at, 1);
    } else if (retry && retry->first < text.size()) {
      at = retry->first = advance(text, retry->first, 1);
      next = retry->second;
    } else {
      return false;
    }
  }
  return true;
}

std::string replaced(Text text, Text old, Text fresh) {
  std::string result;
  for (size_t found = 0; !old.empty() && (found = text.find(old)) != Text::npos;
       text.remove_prefix(found + old.size())) {
    result.append(text.substr(0, found)).append(fresh);
    require_room(result.size());
  }
  return result.append(text);
}

std::string padded(Text text, int64_t length, Text pad, bool on_the_left) {
  const int64_t lacking = pad.empty() ? 0 : std::max<int64_t>(length - count_code_points(text), 0);
  require_room(lacking);
  std::string padding;
  for (int64_t made = 0, each = count_code_points(pad); made < lacking; made += each)
    padding += pad;
  padding.resize(advance(padding, 0, lacking));
  const std::string kept(substring(text, 1, length));
  return on_the_left ? padding + kept : kept + padding;
}

Text part_of(Text text, Text separator, int64_t number) {
  if (number == 0) fault("parts count from 1, or back from -1");
  std::vector<Text> parts;
  for (size_t found = 0; !separator.empty() && (found = text.find(separator)) != Text::npos;
       text.remove_prefix(found + separator.size())) {
    parts.push_back(text.substr(0, found));
  }
  parts.push_back(text);
  const int64_t index = number > 0 ? number - 1 : std::ssize(parts) + number;
  return index >= 0 && index < std::ssize(parts) ? parts[index] : Text();
}

Value from_hexadecimal(Row& row, Text text) {
  const std::string even = (text.size() % 2 == 1 ? "0" : "") + std::string(text);
  std::string bytes;
  for (size_t at = 0; at < even.size(); at += 2) {
    const auto byte = parse_integer<uint8_t>(Text(even).substr(at, 2), 16);
    if (!byte) return {};
    bytes += static_cast<char>(*byte);
  }
  return row.keep(std::move(bytes));
}

// A function of texts and integers, in the order of `Parameters`. `defaults` stand for the last
// arguments where they are left out.
template <class... Parameters, class Compute>
Function of(Kind result, Compute compute, const std::vector<Value>& defaults = {}) {
  constexpr size_t kCount = sizeof...(Parameters);
  const auto build = [=](Call& call) {
    while (call.arguments.size() < kCount) {
      const Value& value = defaults[defaults.size() + call.arguments.size() - kCount];
      call.arguments.push_back(constant(
          {std::holds_alternative<Text>(value) ? Kind::kString : Kind::kInteger}, value, call.at));
    }
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return call.gives(
          {result},
          [compute](Row& row, const auto&... values) {
            return compute(row, std::get<Parameters>(values)...);
          },
          call.as(kIndex, std::is_same_v<Parameters, Text> ? Kind::kString : Kind::kInteger)...);
    }(std::make_index_sequence<kCount>());
  };
  return {kCount - defaults.size(), kCount, build};
}

NodePtr length(Call& call) {
  const bool is_binary = call.arguments[0]->type.kind == Kind::kBinary;
  const auto compute = [is_binary](Row&, const Value& value) -> int64_t {
    return is_binary ? std::ssize(text(value)) : count_code_points(text(value));
  };
  return call.gives({Kind::kInteger}, compute,
                    is_binary ? call.arguments[0] : call.as(0, Kind::kString));
}

// concat is null if any part is. concat_ws passes over null parts.
NodePtr concatenation(Call& call) {
  Nodes parts;
  for (size_t i = 0; i < call.arguments.size(); ++i) parts.push_back(call.as(i, Kind::kString));
  const auto evaluate = [parts, at = call.at, separated = call.name == "concat_ws"](Row& row) {
    const Value separator = separated ? parts[0]->evaluate(row) : Text();
    std::optional<std::string> whole;
    for (size_t i = separated ? 1 : 0; i < parts.size() && !is_null(separator); ++i) {
      const Value part = parts[i]->evaluate(row);
      if (is_null(part) && !separated) return Value();
      if (is_null(part)) continue;
      (whole ? whole->append(text(separator)) : whole.emplace()).append(text(part));
      placing(at, [&] { require_room(whole->size()); });
    }
    return is_null(separator) ? Value() : row.keep(whole.value_or(""));
  };
  return finish({.type = {Kind::kString}, .at = call.at, .operands = parts, .evaluate = evaluate});
}

Function trimming(bool left, bool right) {
  return of<Text>(Kind::kString, [=](Row&, Text text) {
    if (left) text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return right ? text.substr(0, text.find_last_not_of(' ') + 1) : text;
  });
}

Function casing(bool upper) {
  return of<Text>(Kind::kString,
                  [=](Row& row, Text text) { return row.keep(with_case(text, upper)); });
}

Function padding(bool on_the_left) {
  const auto pad = [=](Row& row, Text text, int64_t length, Text with) {
    return row.keep(padded(text, length, with, on_the_left));
  };
  return of<Text, int64_t, Text>(Kind::kString, pad, {Text(" ")});
}

Function matching(bool ignore_case) {
  const auto match = [=](Row&, Text text, Text pattern, Text escape) {
    if (count_code_points(escape) != 1) fault("the escape must be one character");
    return truth(ignore_case ? is_like(with_case(text, false), with_case(pattern, false), escape)
                             : is_like(text, pattern, escape));
  };
  return of<Text, Text, Text>(Kind::kBoolean, match, {Text("\\")});
}

Functions searches() {
  const auto place = [](Row&, Text text, Text part) {
    const size_t found = text.find(part);
    return found == Text::npos ? 0 : count_code_points(text.substr(0, found)) + 1;
  };
  const auto test = [](auto holds) {
    return of<Text, Text>(Kind::kBoolean,
                          [holds](Row&, Text text, Text part) { return truth(holds(text, part)); });
  };
  return {{"like", matching(false)},
          {"ilike", matching(true)},
          {"instr", of<Text, Text>(Kind::kInteger, place)},
          {"contains", test([](Text text, Text part) { return text.find(part) != Text::npos; })},
          {"startswith", test([](Text text, Text part) { return text.starts_with(part); })},
          {"endswith", test([](Text text, Text part) { return text.ends_with(part); })}};
}

Functions cuts() {
  const Function middle = of<Text, int64_t, int64_t>(
      Kind::kString,
      [](Row&, Text text, int64_t place, int64_t count) { return substring(text, place, count); },
      {int64_t{INT32_MAX}});
  const auto first = [](Row&, Text text, int64_t count) { return substring(text, 1, count); };
  const auto last = [](Row&, Text text, int64_t count) { return substring(text, -count, count); };
  const auto part = [](Row&, Text text, Text separator, int64_t number) {
    return part_of(text, separator, number);
  };
  return {{"substring", middle},
          {"substr", middle},
          {"left", of<Text, int64_t>(Kind::kString, first)},
          {"right", of<Text, int64_t>(Kind::kString, last)},
          {"split_part", of<Text, Text, int64_t>(Kind::kString, part)},
          {"trim", trimming(true, true)},
          {"ltrim", trimming(true, false)},
          {"rtrim", trimming(false, true)}};
}

}  // namespace

Functions string_functions() {
  constexpr size_t kAny = Function::kAny;
  const auto replace = [](Row& row, Text text, Text old, Text fresh) {
    return row.keep(replaced(text, old, fresh));
  };
  Functions functions = {{"length", {1, 1, length}},
                         {"char_length", {1, 1, length}},
                         {"||", {2, 2, concatenation}},
                         {"concat", {1, kAny, concatenation}},
                         {"concat_ws", {1, kAny, concatenation}},
                         {"upper", casing(true)},
                         {"lower", casing(false)},
                         {"lpad", padding(true)},
                         {"rpad", padding(false)},
                         {"replace", of<Text, Text, Text>(Kind::kString, replace, {Text()})},
                         {"unhex", of<Text>(Kind::kBinary, from_hexadecimal)}};
  functions.merge(searches());
  functions.merge(cuts());
  return functions;
}

}  // namespace keylake::expr
