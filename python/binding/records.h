// Small values to and from Python.
#pragma once

#include <mutex>

#include <nanobind/stl/unique_ptr.h>

#include "binding.h"

namespace keylake::python {

inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// Python may call one scan from several threads.
struct SharedScan {
  std::unique_ptr<Scan> scan;
  std::mutex mutex{};
};

template <class Counts>
nb::dict counts_of(const Counts& counts) {
  nb::dict fields;
  fields["inserted"] = counts.inserted;
  fields["updated"] = counts.updated;
  fields["deleted"] = counts.deleted;
  fields["skipped"] = counts.skipped;
  fields["attempts"] = counts.attempts;
  fields["commit_id"] = counts.commit_id;
  return fields;
}

inline nb::dict fields_of(const Receipt& receipt) {
  nb::dict fields = counts_of(receipt);
  fields["version"] = receipt.version;
  fields["replayed"] = receipt.replayed;
  return fields;
}

}  // namespace keylake::python
