#include "expr/functions.h"

namespace keylake::expr {
namespace {

const Functions& all_functions() {
  static const Functions* const functions = [] {
    auto* all = new Functions;
    for (const auto some : {logic_functions, comparison_functions, number_functions,
                            string_functions, date_functions}) {
      all->merge(some());
    }
    return all;
  }();
  return *functions;
}

}  // namespace

NodePtr call_function(std::string_view name, Nodes arguments, size_t at) {
  const auto found = all_functions().find(name);
  if (found == all_functions().end()) fault_at(at, "keylake has no function '{}'", name);
  const Function& function = found->second;
  if (arguments.size() < function.fewest_arguments || arguments.size() > function.most_arguments) {
    const bool few = arguments.size() < function.fewest_arguments;
    fault_at(at, "{} takes at {} {} arguments", name, few ? "least" : "most",
             few ? function.fewest_arguments : function.most_arguments);
  }
  Call call{name, std::move(arguments), at};
  return placing(at, [&] { return function.build(call); });
}

}  // namespace keylake::expr
