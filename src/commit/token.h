// Names the one slot of one log in which a doubtful write may be.
#pragma once

#include <string>
#include <string_view>

#include "commit/submission.h"
#include "log/log.h"

namespace keylake {

struct Token {
  int64_t version;
  std::string member_id;
  uint64_t table_hash;

  Token(int64_t slot, std::string member, const std::string& table_id);
  // Throws InvalidArgument.
  explicit Token(std::string_view text);
  std::string text() const;
};

// Nothing if the write did not commit, and now never can. Throws Expired if the log no longer
// tells.
std::optional<Outcome> resolve(Log& log, const Token& token);

}  // namespace keylake
