#include "commit/token.h"

#include "base/fail.h"

namespace keylake {

Token::Token(int64_t slot, std::string member, const std::string& table_id)
    : version(slot), member_id(std::move(member)), table_hash(hash_bytes(table_id)) {}

Token::Token(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '.');
  const auto part = [&](size_t i) { return i < parts.size() ? parts[i] : ""; };
  version = parse_integer<int64_t>(part(1)).value_or(-1);
  member_id = part(2);
  table_hash = parse_integer<uint64_t>(part(3), 16).value_or(0);
  // A token that was copied wrongly must not pass for a write that never committed.
  if (version < 0 || text != this->text())
    throw InvalidArgument("that is not the token of an OutcomeUnknown");
}

std::string Token::text() const {
  const std::string body = fmt::format("1.{}.{}.{:016x}", version, member_id, table_hash);
  return fmt::format("{}.{:08x}", body, crc32_of(body));
}

std::optional<Outcome> resolve(Log& log, const Token& token) {
  VersionPtr head = log.read_head();
  if (hash_bytes(head->state.table().metadata().id) != token.table_hash) {
    if (token.version == 0) return std::nullopt;  // Another writer created the table.
    throw InvalidArgument("the token is of another table");
  }
  if (token.version > head->number + 1)
    fail<InvalidArgument>("the token names version {}, which the table is short of", token.version);
  if (token.version > head->number) {
    try {
      log.fence(*head);
    } catch (const OutcomeUnknown& error) {
      throw Unavailable(error.what());
    }
    head = log.read_head();
  }
  log.sync(*head);
  std::optional<Outcome> outcome;
  log.entries().for_each(token.version, token.version,
                         [&](int64_t version, const delta::Entry& entry) {
                           for (const delta::MemberInfo& member : entry.info.members) {
                             if (member.id == token.member_id)
                               outcome = {.version = version, .committed = true, .info = member};
                           }
                         });
  return outcome;
}

}  // namespace keylake
