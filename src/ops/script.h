// A transaction: its statements in order, and for each read a check that it would still give the
// same values.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "state/change.h"

namespace keylake::ops {

class Script final : public Change {
 public:
  void add(std::unique_ptr<Change> step) { steps_.push_back(std::move(step)); }

  Edit plan(const State& state) override;

 private:
  std::vector<std::unique_ptr<Change>> steps_;
};

// Changes nothing, and throws Conflict unless a read would give the same answer.
class ReadCheck final : public Change {
 public:
  explicit ReadCheck(std::function<bool(const State&)> gives_the_same)
      : gives_the_same_(std::move(gives_the_same)) {}

  Edit plan(const State& state) override;

 private:
  std::function<bool(const State&)> gives_the_same_;
};

// Changes nothing. `require` throws if the steps after it must not run on a state.
class Precondition final : public Change {
 public:
  explicit Precondition(std::function<void(const State&)> require) : require_(std::move(require)) {}

  Edit plan(const State& state) override {
    require_(state);
    return {.blind = true};
  }

 private:
  std::function<void(const State&)> require_;
};

// A step that does nothing while `is_off` says so.
class Unless final : public Change {
 public:
  Unless(std::function<bool()> is_off, std::unique_ptr<Change> step)
      : is_off_(std::move(is_off)), step_(std::move(step)) {}

  Edit plan(const State& state) override { return is_off_() ? Edit() : step_->plan(state); }

 private:
  std::function<bool()> is_off_;
  std::unique_ptr<Change> step_;
};

}  // namespace keylake::ops
