// A log entry to and from its JSON lines, and its name in the log.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "delta/actions.h"

namespace keylake::delta {

inline const std::string kLogFolder = "_delta_log";

std::string entry_name(int64_t version);
// The version of the entry with this file name; nothing for checkpoints and other files.
std::optional<int64_t> entry_version(std::string_view file_name);

std::string write_entry(const Entry& entry);
// All of its lines but the commitInfo.
std::string write_actions(const Entry& entry);
// Throws Corrupt if the text is malformed, or is ours and fails its checksum.
Entry parse_entry(std::string_view text);

}  // namespace keylake::delta
