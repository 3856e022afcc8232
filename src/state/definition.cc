#include "state/definition.h"

#include "base/fail.h"
#include "base/json.h"
#include "delta/features.h"

namespace keylake {

Definition::Definition(delta::Protocol protocol, delta::Metadata metadata)
    : protocol_(std::move(protocol)), metadata_(std::move(metadata)) {
  const auto key = metadata_.configuration.find(delta::kPrimaryKeyProperty);
  if (key != metadata_.configuration.end())
    primary_key_ = JsonParser().parse(key->second).strings();
  try {
    select_columns(schema(), primary_key_);
    select_columns(schema(), partition_columns());
  } catch (const InvalidArgument& error) {
    fail<Corrupt>("the table's metadata contradicts itself: {}", error.what());
  }
}

bool Definition::writes_deletion_vectors() const {
  return delta::is_on(metadata_, delta::kDeletionVectorsProperty) &&
         protocol_.writer_features.contains("deletionVectors");
}

bool Definition::append_only() const { return delta::is_on(metadata_, delta::kAppendOnlyProperty); }

delta::Schema select_columns(const delta::Schema& schema, const Names& names) {
  delta::Schema selected;
  for (const std::string& name : names) {
    const delta::Field* field = delta::find_field(schema, name);
    if (field == nullptr) {
      fail<InvalidArgument>("there is no column '{}'; the columns are {}", name,
                            quoted_list(delta::names_of(schema)));
    }
    if (delta::find_field(selected, name) != nullptr) {
      fail<InvalidArgument>("the column '{}' is named twice", name);
    }
    selected.push_back(*field);
  }
  return selected;
}

}  // namespace keylake
