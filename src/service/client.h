// Gets a request committed exactly once over links that lose messages.
//
// A copy of a request that got no answer may be carried out at any later time. So once there is
// such a copy, only an entry with the request's id is final: its own, or one that revokes it.
#pragma once

#include <mutex>

#include "service/link.h"
#include "service/messages.h"

namespace keylake::service {

class Client final : public Owner {
 public:
  Client(std::vector<std::shared_ptr<Link>> links, std::string table, Duration patience,
         Runtime& runtime)
      : links_(std::move(links)),
        table_(std::move(table)),
        patience_(patience),
        runtime_(runtime) {}

  // Asks each address once.
  Description describe() { return describe(Duration()); }

  uint64_t room() const override;
  Receipt commit(Request request, const Call& call) override;

 private:
  Description describe(Duration patience);
  // Of the table that this process reads, and that has the `required` id unless that is empty.
  Description agreed(const std::string& required, const Call& call);
  // With a version that is recent, so that the search for an id is short.
  Description recent(const std::string& table_id);
  void note(const std::string& table_id, const Receipt& receipt);
  Receipt commit_once(const Request& request, int64_t max_bytes, const Call& call);
  // Throws what the service does, or Unavailable if none takes the message.
  Reply ask(const std::string& message, Duration patience, bool& in_doubt);
  std::vector<Link*> links_in_order() const;
  // The receipt if the request committed. Otherwise it now never can.
  std::optional<Receipt> end_doubt(const Ticket& ticket, const Call& call);

  const std::vector<std::shared_ptr<Link>> links_;
  const std::string table_;
  const Duration patience_;
  Runtime& runtime_;

  mutable std::mutex mutex_;
  std::optional<Description> known_;
  Duration known_at_{};
};

}  // namespace keylake::service
