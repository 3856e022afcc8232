// What a service and its clients hear: the input is a frame, with a request or a reply in it. A
// request's statements and reads are carried out on the sample table.
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "api/part.h"
#include "api/prepare.h"
#include "memory_table.h"
#include "service/frames.h"
#include "service/messages.h"
#include "targets.h"

namespace keylake::fuzz {
namespace {

using service::Frame;

struct Serving {
  MemoryTable& table;
  const Call& call;

  void operator()(const Parcel& parcel) const {
    if (!parcel.staged) {
      write_now(call, parcel.unpacked());
      return;
    }
    const DefinitionPtr definition = table.head()->state.definition;
    call.commit(parcel.prepare_there(call.preparing(definition)), definition->id());
  }
  void operator()(const Request::Write& write) const { (*this)(write.parcel); }
  void operator()(const Request::Restore& restore) const { restore_now(call, restore.version); }
  void operator()(const Request::Commit& commit) const {
    std::vector<Part> parts(commit.parts.size());
    std::ranges::transform(commit.parts, parts.begin(), Part::parse);
    commit_parts(call, *table.head(), std::move(parts), commit.options);
  }
  void operator()(const Journal& journal) const {
    for (const Journal::Step& step : journal.steps) {
      if (const auto* question = std::get_if<Question>(&step)) question->ask(table);
      const auto* write = std::get_if<Journal::Write>(&step);
      if (write != nullptr && write->parcel) (*this)(*write->parcel);
    }
  }
};

struct Sender {
  Objects objects;  // With the files that the parcel names.
  Parcel staged;
};

const Sender& sender() {
  static const Sender made = [] {
    MemoryTable table(sample_table());
    Parcel parcel = Parcel::of(Upsert{sample_rows(6, 10)}, /*room=*/0);
    Provisionals written;
    const WriteOptions options;
    const Call call(table.engine(), options);
    parcel.prepare_here(call.preparing(table.head()->state.definition), written);
    return Sender{table.objects(), parcel};
  }();
  return made;
}

void run_frame(std::string_view input) {
  ByteReader in(input);
  const Frame frame = Frame::read(in);
  // What follows the frame counts as its own, so that a message can grow and shrink.
  const std::string bytes = std::string(frame.bytes).append(in.rest());
  if (frame.number % 2 == 1) {
    const service::Reply reply = service::parse_reply(bytes);
    if (const auto* failure = std::get_if<service::Failure>(&reply))
      attempt([&] { failure->raise(); });
    return;
  }
  const service::Message message = service::parse_message(bytes);
  const auto* request = std::get_if<Request>(&message.body);
  if (request == nullptr) return;
  MemoryTable table(sender().objects);
  const WriteOptions options{.txn = request->txn};
  const Call call(table.engine(), options, request->ticket);
  std::visit(Serving{table, call}, request->body);
}

Seeds frame_seeds() {
  Seeds seeds;
  const auto add = [&](uint64_t number, const std::string& bytes) {
    Frame{Frame::Kind::kMessage, number}.append_to(seeds.emplace_back());
    seeds.back() += bytes;
  };
  const VersionPtr head = MemoryTable(sample_table()).head();
  const Ticket ticket{"request", head->state.table().id(), head->number};
  const auto add_request = [&](Request::Body body) {
    add(0, encode(service::Message{"t", Request{std::move(body), Txn{"job", 3}, ticket}}));
  };
  const auto parcel = [](Statement statement) { return Parcel::of(std::move(statement), 1 << 20); };
  const BatchPtr rows = sample_rows(7, 9);
  const BatchPtr key = rows_of({arrow::field("id", arrow::int64())}, "[[3]]");
  const BatchPtr encoded =
      rows_of({arrow::field("id", arrow::uint8()), arrow::field("seq", arrow::int16()),
               arrow::field("v", arrow::dictionary(arrow::int8(), arrow::utf8())),
               arrow::field("view", arrow::utf8_view()), arrow::field("d", arrow::decimal128(9, 2)),
               arrow::field("ts", arrow::timestamp(arrow::TimeUnit::SECOND, "UTC")),
               arrow::field("m", arrow::map(arrow::utf8(), arrow::int8())),
               arrow::field("pair", arrow::fixed_size_list(arrow::float32(), 2))},
              R"([[1, 2, "a", "longer than twelve bytes", "1.50", 7, [["k", 1]], [1, 2]]])");
  using When = MergeClause::When;
  using Action = MergeClause::Action;
  for (const Statement& statement : std::vector<Statement>{
           Insert{rows, OnConflict::kIgnore}, Upsert{.data = rows, .delete_when = "id = 7"},
           Upsert{.data = encoded, .partial = true, .merge_schema = true},
           Overwrite{rows, "id > 6"}, Delete{"id = :id", key}, DeleteMatching{key},
           Update{{{"v", "v || 'x'"}}, "id < 2"},
           Merge{key, {{When::kMatched, Action::kSet, "source.id > 0", {{"x", "1"}}}}},
           AddColumns{arrow::schema({{"more", arrow::list(arrow::date32())}})},
           AddUnique{{"id", "v"}}, AddCheck{"c", "id >= 0"},
           SetProperties{{{"delta.checkpointInterval", "5"}}}, DropPrimaryKey{},
           Deduplicate{{"part"}, "id"}, ResetOffset{"stream", 1}}) {
    add_request(Request::Write{parcel(statement), -1});
  }
  add_request(Request::Write{sender().staged, head->number});
  add_request(Request::Restore{1});
  add_request(
      Journal{head->number,
              0,
              std::nullopt,
              {Question{Question::Kind::kRows, {Names{"v"}, "id = :id", key}},
               Question{Question::Kind::kGet, {}, must(arrow::Table::FromRecordBatches({key}))},
               Journal::Write{parcel(Delete{"id = 1"}), std::nullopt},
               Journal::Move{"ADVANCE", "stream", std::nullopt, "{}", true}}});
  add(0, encode(service::Message{"t", service::Revoke{ticket}}));
  for (const service::Reply& reply : std::vector<service::Reply>{
           service::Description{"uri", "id", 1, 2}, Receipt{}, service::Declined{"full", true},
           service::Failure::of(DuplicateKey("twice", key))}) {
    add(1, encode(reply));
  }
  return seeds;
}

}  // namespace

Target requests_target() { return {"requests", frame_seeds, run_frame}; }

}  // namespace keylake::fuzz
