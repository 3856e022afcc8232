// While one of these lives, every request, attempt and wait of the process goes to a file in
// Chrome's trace format. The environment variable KEYLAKE_TRACE does the same for a whole program.
#pragma once

#include <string>

namespace keylake {

class Trace {
 public:
  // Throws InvalidArgument if another lives, or the file cannot be made.
  explicit Trace(const std::string& path);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();
};

}  // namespace keylake
