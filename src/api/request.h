// A write as a value, which one process makes and another commits. However often and wherever it is
// carried out, it commits at most once.
#pragma once

#include <variant>

#include "api/call.h"
#include "api/parcel.h"
#include "keylake/reader.h"

namespace keylake {

namespace detail {
class Handle;
}

// A read that a transaction made.
struct Question {
  enum class Kind : uint8_t {
    kRows,
    kCount,
    kGet,
    kDuplicates,
    kSchema,
    kPrimaryKey,
    kUnique,
    kPartitionBy,
    kSequenceBy,
    kProperties,
    kMarks,
  };

  Kind kind;
  ReadOptions options{};  // For kDuplicates, its columns are the ones that repeat.
  TablePtr keys{};

  void ask(const Reader& reader) const;
};

// A transaction as the calls that were made on it. Making them again on the same version gives the
// same script.
struct Journal {
  struct Write {
    std::optional<Parcel> parcel;  // Nothing if its mark had been reached.
    std::optional<Txn> txn;
  };
  struct Move {
    std::string operation;
    std::string stream;
    DomainValue from;
    std::string to;
    std::optional<bool> is_news;
  };
  using Step = std::variant<Question, Write, Move>;

  int64_t version;
  int64_t now;
  std::optional<Txn> txn;  // The one that it began with.
  std::vector<Step> steps{};
};

struct Request {
  struct Write {
    Parcel parcel;
    int64_t version;  // If its rows are staged, the one whose definition they fit.
  };
  struct Commit {
    Names parts;  // The bytes of each.
    CommitOptions options;
  };
  struct Restore {
    int64_t version;
  };
  using Body = std::variant<Write, Journal, Commit, Restore>;

  Body body;
  std::optional<Txn> txn;
  Ticket ticket{};  // Its sender gives the table's id, if the body rests on one version of it.
};

// A process that commits on behalf of this one.
class Owner {
 public:
  virtual ~Owner() = default;
  // How many bytes of rows a request should hold at most.
  virtual uint64_t room() const = 0;
  // As any write: unless it throws OutcomeUnknown, what it reports is final.
  virtual Receipt commit(Request request, const Call& call) = 0;
};

// The sender's side. It keeps the files if the request may have committed.
Receipt send(Owner& owner, const Call& call, Request request, const Provisionals& written = {});
Receipt send_write(Owner& owner, const Call& call, const Statement& statement);

// The owner's side.
Receipt carry_out(const std::shared_ptr<detail::Handle>& handle, const Request& request,
                  const Cancel& cancel);
Receipt replay(const std::shared_ptr<detail::Handle>& handle, const Journal& journal,
               const Version& start, const Call& call);

}  // namespace keylake
