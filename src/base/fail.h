// Throwing an error with a formatted message.
#pragma once

#include <utility>

#include <fmt/core.h>

#include "keylake/error.h"

namespace keylake {

template <class ErrorType, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw ErrorType(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace keylake
