#include "output/records.h"
#include "writing.h"

namespace keylake::cli {
namespace {

Batch list_offsets(const Table& table) {
  struct Line : StreamOffset {
    std::string stream;
  };
  std::vector<Line> lines;
  for (const auto& [stream, offset] : table.offsets()) lines.push_back({offset, stream});
  return Records(lines)
      .column("stream", &Line::stream)
      .column("source", &Line::source)
      .column("epoch", &Line::epoch)
      .column("position", &Line::position)
      .column("loaded_rows", &Line::loaded_rows)
      .column("lag", &Line::lag)
      .batch();
}

}  // namespace

Command offsets_command() {
  struct Listing : Writing {
    std::optional<std::string> reset;
    std::optional<int64_t> position;
  };
  const auto self = std::make_shared<Listing>();
  return {"offsets",
          "List the streams that a table consumes, with their lag, or reset one",
          "keylake offsets orders --reset sync",
          {self->arguments(),
           {{"--reset", &self->reset, "A stream to set back to its start"},
            {"--to", &self->position, "With --reset: a position instead"}}},
          [self] {
            if (self->position && !self->reset) throw UsageError("--to needs --reset");
            if (self->reset)
              return self->write(self->open(), ResetOffset{*self->reset, self->position});
            self->printer.print(list_offsets(self->open()));
          }};
}

}  // namespace keylake::cli
