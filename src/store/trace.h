// A record of what the process's threads were doing when, in Chrome's trace format.
#pragma once

#include <string>
#include <string_view>

#include "runtime/runtime.h"

namespace keylake {

// Sends the spans of this process and its forks to a new file, until `stop_trace`. Otherwise they
// are added to the file that KEYLAKE_TRACE names, if it is set. The file is always valid JSON.
void start_trace(const std::string& path);
void stop_trace();

// Records its own lifetime. It costs next to nothing while there is no trace.
class Span {
 public:
  Span(Runtime& runtime, const char* category, std::string_view name, std::string_view object = {});
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

  void set_result(std::string_view result) {
    if (runtime_ != nullptr) result_ = result;
  }

 private:
  Runtime* runtime_ = nullptr;  // Null if there is no trace.
  const char* category_;
  std::string name_;
  std::string object_;
  std::string result_;
  Duration start_{};
};

}  // namespace keylake
