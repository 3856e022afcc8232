// A change of definition. It is a function of the metadata, so two that race both hold.
#pragma once

#include <functional>
#include <optional>

#include "ops/guard.h"
#include "ops/metadata.h"

namespace keylake::ops {

class Alter final : public Operation {
 public:
  // With no `statement` it is part of another's work, and the history does not list it.
  Alter(std::optional<delta::StatementInfo> statement, std::function<void(delta::Metadata&)> change)
      : statement_(std::move(statement)), change_(std::move(change)) {}

  Edit plan(const State& state) override {
    delta::Metadata metadata = state.table().metadata();
    change_(metadata);
    Edit edit;
    if (metadata != state.table().metadata())
      edit.definition = define(std::move(metadata), state.table().protocol());
    if (statement_) edit.statements.push_back(*statement_);
    return edit;
  }

  bool keeps_unique(const Names& /*columns*/) const override { return true; }

 private:
  std::optional<delta::StatementInfo> statement_;
  std::function<void(delta::Metadata&)> change_;
};

}  // namespace keylake::ops
