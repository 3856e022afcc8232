#include "keylake/trace.h"

#include "store/trace.h"

namespace keylake {

Trace::Trace(const std::string& path) { start_trace(path); }

Trace::~Trace() { stop_trace(); }

}  // namespace keylake
