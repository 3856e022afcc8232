#include "commit/token.h"

#include "base/fail.h"

namespace keylake {

namespace {

const char* const kRevocation = "CANCEL";

struct Revocation final : Change {
  Edit plan(const State& /*state*/) override { return {.statements = {{kRevocation}}}; }
};

}  // namespace

Token::Token(Kind place, int64_t number, std::string member, const std::string& table_id)
    : kind(place),
      version(number),
      member_id(std::move(member)),
      table_hash(hash_bytes(table_id)) {}

Token::Token(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '.');
  const auto part = [&](size_t i) { return i < parts.size() ? parts[i] : ""; };
  kind = part(0) == "2" ? Kind::kRequest : Kind::kSlot;
  version = parse_integer<int64_t>(part(1)).value_or(-1);
  member_id = part(2);
  table_hash = parse_integer<uint64_t>(part(3), 16).value_or(0);
  // A token that was copied wrongly must not pass for a write that never committed.
  if (version < 0 || text != this->text())
    throw InvalidArgument("that is not the token of an OutcomeUnknown");
}

std::string Token::text() const {
  const std::string body =
      fmt::format("{}.{}.{}.{:016x}", static_cast<int>(kind), version, member_id, table_hash);
  return fmt::format("{}.{:08x}", body, crc32_of(body));
}

OutcomeUnknown Token::doubt(std::string_view cause) const {
  return OutcomeUnknown(
      fmt::format("{}. The write may have committed; to find out, resolve the token {}", cause,
                  text()),
      text());
}

std::optional<Outcome> outcome_in(Log& log, int64_t version, const std::string& member_id) {
  std::optional<Outcome> outcome;
  log.entries().for_each(version, version, [&](int64_t, const delta::Entry& entry) {
    for (const delta::MemberInfo& member : entry.info.members) {
      if (member.id == member_id) outcome = {.version = version, .committed = true, .info = member};
    }
  });
  return outcome;
}

bool is_revocation(const Outcome& outcome) {
  return outcome.info.statements.size() == 1 &&
         outcome.info.statements.front().operation == kRevocation;
}

std::optional<Outcome> revoke(Committer& committer, const Ticket& ticket) try {
  Revocation revocation;
  // As a part, the id is recorded although nothing changes.
  const Outcome outcome = committer.commit({.change = revocation,
                                            .deadline = Deadline::current(),
                                            .parts = {ticket.id},
                                            .parts_since = ticket.since,
                                            .ticket = ticket});
  return is_revocation(outcome) ? std::nullopt : std::optional(outcome);
} catch (const OutcomeUnknown&) {
  throw Unavailable("the store did not tell what became of the entry that would end the doubt");
}

std::optional<Outcome> resolve(Log& log, Committer& committer, const Token& token) {
  VersionPtr head = log.read_head();
  if (hash_bytes(head->state.table().id()) != token.table_hash) {
    if (token.kind == Token::Kind::kSlot && token.version == 0)
      return std::nullopt;  // Another writer created the table.
    throw InvalidArgument("the token is of another table");
  }
  if (token.version > head->number + 1)
    fail<InvalidArgument>("the token names version {}, which the table is short of", token.version);
  if (token.kind == Token::Kind::kRequest)
    return revoke(committer, {token.member_id, head->state.table().id(), token.version});
  if (token.version > head->number) {
    try {
      log.fence(*head);
    } catch (const OutcomeUnknown& error) {
      throw Unavailable(error.what());
    }
    head = log.read_head();
  }
  log.sync(*head);
  return outcome_in(log, token.version, token.member_id);
}

}  // namespace keylake
