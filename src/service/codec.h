// Plain values to and from bytes. A struct is its fields in order, so that the two directions
// cannot disagree: give its number of fields in kFields, which the compiler checks.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "base/bytes.h"

namespace keylake::service {

template <class T>
constexpr int kFields = -1;
// For an enumeration: its last value.
template <class T>
constexpr std::optional<T> kLast = std::nullopt;

// Specialize this for a type that is not made of others.
template <class T>
struct Codec;

template <class T>
void write(std::string& out, const T& value) {
  Codec<T>::write(out, value);
}

template <class T>
T read(ByteReader& in) {
  return Codec<T>::read(in);
}

template <class T>
  requires std::is_integral_v<T>
struct Codec<T> {
  static void write(std::string& out, T value) { put_varint(out, static_cast<uint64_t>(value)); }
  static T read(ByteReader& in) { return static_cast<T>(in.varint()); }
};

template <class T>
  requires std::is_enum_v<T>
struct Codec<T> {
  static void write(std::string& out, T value) { put_varint(out, static_cast<uint64_t>(value)); }
  static T read(ByteReader& in) {
    static_assert(kLast<T>.has_value());
    const uint64_t value = in.varint();
    if (value > static_cast<uint64_t>(kLast<T>.value_or(T()))) throw Corrupt("a choice is unknown");
    return static_cast<T>(value);
  }
};

template <>
struct Codec<std::string> {
  static void write(std::string& out, const std::string& text) { put_sized(out, text); }
  static std::string read(ByteReader& in) { return std::string(in.sized()); }
};

template <class T>
struct Codec<std::optional<T>> {
  static void write(std::string& out, const std::optional<T>& value) {
    service::write(out, value.has_value());
    if (value) service::write(out, *value);
  }
  static std::optional<T> read(ByteReader& in) {
    return service::read<bool>(in) ? std::optional<T>(service::read<T>(in)) : std::nullopt;
  }
};

// Each item takes a byte at least, so a wrong count soon runs out of them.
template <class T>
struct Codec<std::vector<T>> {
  static void write(std::string& out, const std::vector<T>& items) {
    put_varint(out, items.size());
    for (const T& item : items) service::write(out, item);
  }
  static std::vector<T> read(ByteReader& in) {
    constexpr uint64_t kMaxBytes = 64 << 20;
    const uint64_t count = in.varint();
    if (count > kMaxBytes / sizeof(T)) throw Corrupt("a list is too long");
    std::vector<T> items;
    while (items.size() < count) items.push_back(service::read<T>(in));
    return items;
  }
};

template <class T>
struct Codec<std::map<std::string, T>> {
  static void write(std::string& out, const std::map<std::string, T>& items) {
    put_varint(out, items.size());
    for (const auto& [name, value] : items) {
      put_sized(out, name);
      service::write(out, value);
    }
  }
  static std::map<std::string, T> read(ByteReader& in) {
    std::map<std::string, T> items;
    for (uint64_t count = in.varint(); count > 0; --count) {
      std::string name(in.sized());
      items.emplace(std::move(name), service::read<T>(in));
    }
    return items;
  }
};

template <class... Kinds>
struct Codec<std::variant<Kinds...>> {
  using Any = std::variant<Kinds...>;

  static void write(std::string& out, const Any& any) {
    put_varint(out, any.index());
    std::visit([&](const auto& value) { service::write(out, value); }, any);
  }
  static Any read(ByteReader& in) {
    constexpr std::array kReaders = {
        +[](ByteReader& bytes) { return Any(service::read<Kinds>(bytes)); }...};
    const uint64_t kind = in.varint();
    if (kind >= kReaders.size()) throw Corrupt("a kind is unknown");
    return kReaders[kind](in);
  }
};

template <class T>
auto fields_of(const T& value) {
  // clang-format off
  if constexpr (kFields<T> == 0) { static_assert(std::is_empty_v<T>); return std::tie(); }
  if constexpr (kFields<T> == 1) { const auto& [a] = value; return std::tie(a); }
  if constexpr (kFields<T> == 2) { const auto& [a, b] = value; return std::tie(a, b); }
  if constexpr (kFields<T> == 3) { const auto& [a, b, c] = value; return std::tie(a, b, c); }
  if constexpr (kFields<T> == 4) { const auto& [a, b, c, d] = value; return std::tie(a, b, c, d); }
  if constexpr (kFields<T> == 5) { const auto& [a, b, c, d, e] = value; return std::tie(a, b, c, d, e); }
  if constexpr (kFields<T> == 6) { const auto& [a, b, c, d, e, f] = value; return std::tie(a, b, c, d, e, f); }
  if constexpr (kFields<T> == 7) { const auto& [a, b, c, d, e, f, g] = value; return std::tie(a, b, c, d, e, f, g); }
  if constexpr (kFields<T> == 8) { const auto& [a, b, c, d, e, f, g, h] = value; return std::tie(a, b, c, d, e, f, g, h); }
  // clang-format on
}

template <class T>
  requires(kFields<T> >= 0)
struct Codec<T> {
  static void write(std::string& out, const T& value) {
    std::apply([&](const auto&... fields) { (service::write(out, fields), ...); },
               fields_of(value));
  }
  static T read(ByteReader& in) {
    return from(in, std::type_identity<decltype(fields_of(std::declval<T>()))>());
  }

 private:
  template <class... Fields>
  static T from([[maybe_unused]] ByteReader& in,
                std::type_identity<std::tuple<const Fields&...>> /*types*/) {
    return T{service::read<Fields>(in)...};  // Braces evaluate in order.
  }
};

}  // namespace keylake::service
