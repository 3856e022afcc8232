// An expression whose names and types are known: a tree that can evaluate itself on a row, and
// that tells enough of its form for files to be ruled out. Threads can share one.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "expr/fault.h"
#include "expr/value.h"

namespace keylake::expr {

struct Node;
class TupleSet;
using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;

// The orders of its two operands for which a comparison is true.
enum Orders : uint8_t { kLess = 1, kEqual = 2, kGreater = 4 };

inline Orders order_of(const Value& left, const Value& right) {
  const std::weak_ordering order = compare(left, right);
  if (order == 0) return kEqual;
  return order < 0 ? kLess : kGreater;
}

struct Node {
  enum class Form : uint8_t {
    kOther,
    kConstant,
    kColumn,
    kAnd,
    kOr,
    kNot,
    kIsNull,
    kCompare,
    kAmong
  };

  Form form = Form::kOther;
  Type type{};
  size_t at = 0;
  Nodes operands{};
  std::function<Value(Row&)> evaluate{};

  Value constant{};                     // kConstant
  std::shared_ptr<const void> owner{};  // Of what a constant came from; null for a literal number.
  size_t slot = 0;                      // kColumn
  int orders = 0;                       // kCompare
  std::shared_ptr<const TupleSet> tuples{};  // kAmong: those that the operands are tested against.

  bool is_constant() const { return form == Form::kConstant; }
};

// A text is copied. `owner` keeps a nested value alive.
NodePtr constant(Type type, Value value, size_t at, std::shared_ptr<const void> owner = nullptr);

// A constant if all its operands are, unless evaluating it fails: a row may never ask for it.
NodePtr finish(Node node);

// A node that is null if any operand is, and else compute(row, operand values...).
template <class Compute, class... Operands>
Node strict(const Type& type, size_t at, const Compute& compute, const Operands&... operands) {
  return {.type = type,
          .at = at,
          .operands = {operands...},
          .evaluate = [at, compute, nodes = std::array{operands.get()...}](Row& row) -> Value {
            std::array<Value, sizeof...(Operands)> values;
            for (size_t i = 0; i < values.size(); ++i) {
              values[i] = nodes[i]->evaluate(row);
              if (is_null(values[i])) return {};
            }
            return placing(at, [&] {
              return std::apply([&](const auto&... each) -> Value { return compute(row, each...); },
                                values);
            });
          }};
}

// For a form that uses `subject` more than once, which `build` makes from a stand-in for it. The
// subject is evaluated once, or nesting such forms would take exponential time.
NodePtr with_subject(const NodePtr& subject, const std::function<NodePtr(const NodePtr&)>& build);

// Calls visit(slot) for each mention of a column.
void for_each_column(const Node& node, const std::function<void(size_t)>& visit);

}  // namespace keylake::expr
