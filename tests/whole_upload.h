// An upload for a store in memory: it gathers the bytes, and puts them in one request.
#pragma once

#include "store/store.h"

namespace keylake::testing {

class WholeUpload final : public Upload {
 public:
  WholeUpload(Store& store, std::string name) : store_(store), name_(std::move(name)) {}
  void append(std::string_view bytes) override { bytes_ += bytes; }
  void finish() override { store_.replace(name_, bytes_); }

 private:
  Store& store_;
  std::string name_;
  std::string bytes_;
};

}  // namespace keylake::testing
