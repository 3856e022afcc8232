// Three-valued logic, and the forms that choose. Each evaluates only the operands that it needs.
#include "expr/conversion.h"
#include "expr/functions.h"

namespace keylake::expr {
namespace {

using Form = Node::Form;

const Type& boolean() {
  static const Type& type = *new Type{Kind::kBoolean};
  return type;
}

// AND is settled by a false, and OR by a true.
NodePtr connective(Call& call) {
  const bool settling = call.name == "or";
  const Form form = settling ? Form::kOr : Form::kAnd;
  Nodes terms;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const NodePtr term = call.as(i, Kind::kBoolean);
    term->form == form
        ? void(terms.insert(terms.end(), term->operands.begin(), term->operands.end()))
        : terms.push_back(term);
  }
  if (terms.size() == 1) return terms.front();
  const auto evaluate = [terms, settling](Row& row) {
    bool unknown = false;
    for (const NodePtr& term : terms) {
      const Value value = term->evaluate(row);
      if (!is_null(value) && (integer(value) != 0) == settling) return value;
      unknown = unknown || is_null(value);
    }
    return unknown ? Value() : truth(!settling);
  };
  return finish(
      {.form = form, .type = boolean(), .at = call.at, .operands = terms, .evaluate = evaluate});
}

NodePtr negation(Call& call) {
  Node node = strict(
      boolean(), call.at, [](Row&, const Value& value) { return truth(integer(value) == 0); },
      call.as(0, Kind::kBoolean));
  node.form = Form::kNot;
  return finish(std::move(node));
}

NodePtr null_test(Call& call) {
  const NodePtr test = finish({.form = Form::kIsNull,
                               .type = boolean(),
                               .at = call.at,
                               .operands = call.arguments,
                               .evaluate = [value = call.arguments[0]](Row& row) {
                                 return truth(is_null(value->evaluate(row)));
                               }});
  return call.name == "isnull" ? test : call_function("not", {test}, call.at);
}

// The arguments are each test with its value, and then the value for the rest.
NodePtr case_when(Call& call) {
  Nodes tests;
  Nodes values;
  for (size_t i = 0; i + 1 < call.arguments.size(); i += 2) {
    tests.push_back(call.as(i, Kind::kBoolean));
    values.push_back(call.arguments[i + 1]);
  }
  values.push_back(call.arguments.back());
  Node node{.type = unify(values), .at = call.at, .operands = tests};
  node.operands.insert(node.operands.end(), values.begin(), values.end());
  node.evaluate = [tests, values](Row& row) {
    size_t chosen = 0;
    while (chosen < tests.size() && !is_true(tests[chosen]->evaluate(row))) ++chosen;
    return values[chosen]->evaluate(row);
  };
  return finish(std::move(node));
}

NodePtr case_of(Call& call) {
  Nodes rest(call.arguments.begin() + 1, call.arguments.end());
  for (size_t i = 0; i + 1 < rest.size(); i += 2) {
    rest[i] = call_function("=", {call.arguments[0], rest[i]}, rest[i]->at);
  }
  return call_function("case when", std::move(rest), call.at);
}

NodePtr coalesce(Call& call) {
  Node node{.type = unify(call.arguments), .at = call.at, .operands = call.arguments};
  node.evaluate = [values = call.arguments](Row& row) {
    Value value;
    for (size_t i = 0; i < values.size() && is_null(value); ++i) value = values[i]->evaluate(row);
    return value;
  };
  return finish(std::move(node));
}

NodePtr null_if(Call& call) {
  const NodePtr equal = call_function("=", call.arguments, call.at);
  return call_function("if", {equal, constant({}, {}, call.at), call.arguments[0]}, call.at);
}

NodePtr try_cast(Call& call) {
  const NodePtr& value = call.arguments[0];
  if (!call.arguments[1]->is_constant() || call.arguments[1]->type.kind != Kind::kString)
    fault("expected a type");
  const Type type = type_named(std::string(text(call.arguments[1]->constant)));
  const Conversion convert = conversion(value->type, type);
  if (!convert) return cast(value, type);
  const auto attempt = [convert](Row& row, const Value& given) {
    try {
      return convert(row, given);
    } catch (const Fault&) {
      return Value();
    }
  };
  return call.gives(type, attempt, value);
}

NodePtr truth_literal(Call& call) {
  return constant(boolean(), truth(call.name == "true"), call.at);
}

}  // namespace

Functions logic_functions() {
  constexpr size_t kAny = Function::kAny;
  return {{"and", {1, kAny, connective}},
          {"or", {1, kAny, connective}},
          {"not", {1, 1, negation}},
          {"true", {0, 0, truth_literal}},
          {"false", {0, 0, truth_literal}},
          {"isnull", {1, 1, null_test}},
          {"isnotnull", {1, 1, null_test}},
          {"case when", {3, kAny, case_when}},
          {"case of", {4, kAny, reusing_first(case_of)}},
          {"if", {3, 3, case_when}},
          {"coalesce", {1, kAny, coalesce}},
          {"nvl", {2, 2, coalesce}},
          {"ifnull", {2, 2, coalesce}},
          {"nullif", {2, 2, reusing_first(null_if)}},
          {"try_cast", {2, 2, try_cast}}};
}

}  // namespace keylake::expr
