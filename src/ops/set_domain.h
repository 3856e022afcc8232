// Sets one domain, as a function of what it holds: the offset of a stream, or of a view.
#pragma once

#include <functional>
#include <string>

#include "ops/guard.h"
#include "ops/metadata.h"

namespace keylake::ops {

class SetDomain final : public Operation {
 public:
  using Update = std::function<DomainValue(const DomainValue&)>;

  SetDomain(std::string domain, Update update, delta::StatementInfo statement)
      : domain_(std::move(domain)), update_(std::move(update)), statement_(std::move(statement)) {}

  // Throws Conflict, with the `complaint`, unless the domain is as it was `seen`.
  static Update compare_and_set(DomainValue seen, DomainValue next, std::string complaint) {
    return [seen = std::move(seen), next = std::move(next),
            complaint = std::move(complaint)](const DomainValue& now) {
      if (now != seen) throw Conflict(complaint);
      return next;
    };
  }

  Edit plan(const State& state) override {
    const DomainValue now = state.domains.get(domain_, std::nullopt);
    DomainValue next = update_(now);
    Edit edit{.statements = {statement_}};
    if (next == now) return edit;
    edit.domains[domain_] = std::move(next);
    edit.definition = with_domains(state.table());
    return edit;
  }

  bool keeps_unique(const Names& /*columns*/) const override { return true; }

 private:
  std::string domain_;
  Update update_;
  delta::StatementInfo statement_;
};

}  // namespace keylake::ops
