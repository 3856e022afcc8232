#include "input/quoting.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "status.h"

namespace keylake::cli {
namespace {

class Quoting {
 public:
  explicit Quoting(char separator) : separator_(separator) {}

  void see(char byte) {
    const bool ends_line = byte == '\n' || byte == '\r';
    if (place_ == Place::kQuoted) {
      if (ends_line && separator_ == '\t') finish();
      if (byte == '"') place_ = Place::kAfterQuote;
    } else if (ends_line || byte == separator_) {
      place_ = Place::kStart;
    } else if (byte == '"' && place_ != Place::kBare) {
      if (place_ == Place::kStart) opened_on_ = line_;
      place_ = Place::kQuoted;
    } else if (place_ == Place::kAfterQuote) {
      refuse(
          "line {}: text follows the quote that closes a field; write a quote in a field as \"\"",
          line_);
    } else {
      place_ = Place::kBare;
    }
    if (byte == '\n') ++line_;
  }

  void finish() const {
    if (place_ == Place::kQuoted) refuse("line {}: a quote is never closed", opened_on_);
  }

 private:
  enum class Place : uint8_t { kStart, kBare, kQuoted, kAfterQuote };

  char separator_;
  Place place_ = Place::kStart;
  int64_t line_ = 1;
  int64_t opened_on_ = 0;
};

}  // namespace

void require_sound_quoting(arrow::io::InputStream& bytes, char separator) {
  Quoting quoting(separator);
  for (bool first = true;; first = false) {
    const auto block = ok(bytes.Read(1 << 20));
    if (block->size() == 0) return quoting.finish();
    const std::string_view text(*block);
    for (const char byte : text.substr(first && text.starts_with("\xef\xbb\xbf") ? 3 : 0))
      quoting.see(byte);
  }
}

}  // namespace keylake::cli
