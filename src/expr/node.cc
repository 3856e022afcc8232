#include "expr/node.h"

namespace keylake::expr {

NodePtr constant(Type type, Value value, size_t at, std::shared_ptr<const void> owner) {
  if (const auto* bytes = std::get_if<std::string_view>(&value)) {
    const auto copy = std::make_shared<const std::string>(*bytes);
    value = std::string_view(*copy);
    owner = copy;
  }
  const auto node = std::make_shared<Node>(Node{.form = Node::Form::kConstant,
                                                .type = std::move(type),
                                                .at = at,
                                                .constant = value,
                                                .owner = std::move(owner)});
  node->evaluate = [held = &node->constant](Row&) { return *held; };
  return node;
}

NodePtr finish(Node node) {
  NodePtr made = std::make_shared<const Node>(std::move(node));
  if (!std::ranges::all_of(made->operands, &Node::is_constant)) return made;
  try {
    Row none;
    return constant(made->type, made->evaluate(none), made->at, made);
  } catch (const Fault&) {
    return made;
  }
}

NodePtr with_subject(const NodePtr& subject, const std::function<NodePtr(const NodePtr&)>& build) {
  if (subject->is_constant() || subject->form == Node::Form::kColumn) return build(subject);
  const NodePtr body = build(std::make_shared<const Node>(
      Node{.type = subject->type, .at = subject->at, .evaluate = [](Row& row) {
             return row.subjects.back();
           }}));
  const auto evaluate = [subject, body](Row& row) {
    row.subjects.push_back(subject->evaluate(row));
    const Value value = body->evaluate(row);
    row.subjects.pop_back();
    return value;
  };
  return finish(
      {.type = body->type, .at = body->at, .operands = {subject, body}, .evaluate = evaluate});
}

void for_each_column(const Node& node, const std::function<void(size_t)>& visit) {
  if (node.form == Node::Form::kColumn) visit(node.slot);
  for (const NodePtr& operand : node.operands) for_each_column(*operand, visit);
}

}  // namespace keylake::expr
