// Small values to and from Python.
#pragma once

#include "binding.h"

namespace keylake::python {

inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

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
