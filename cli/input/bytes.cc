#include "input/bytes.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/io/stdio.h>
#include <arrow/util/compression.h>

namespace keylake::cli {
namespace {

using Seekable = std::shared_ptr<arrow::io::RandomAccessFile>;

Seekable spool(arrow::io::InputStream& stream) {
  std::string path = std::filesystem::temp_directory_path() / "keylake-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) refuse("cannot make {}: {}", path, std::generic_category().message(errno));
  unlink(path.c_str());
  Seekable copy = ok(arrow::io::ReadableFile::Open(descriptor));
  const auto writer = ok(arrow::io::FileOutputStream::Open(dup(descriptor)));
  for (auto block = ok(stream.Read(1 << 20)); block->size() > 0; block = ok(stream.Read(1 << 20))) {
    ok(writer->Write(block));
  }
  ok(writer->Close());
  return copy;
}

}  // namespace

Bytes::Bytes(const std::string& path) : path_(path) {
  std::error_code error;
  const auto kind = std::filesystem::status(path, error).type();
  if (path == "-") {
    arrow::io::StdinStream standard_input;
    copy_ = spool(standard_input);
  } else if (error || kind == std::filesystem::file_type::directory) {
    throw InvalidArgument(error ? error.message() : "it is a directory");
  } else if (kind != std::filesystem::file_type::regular) {
    copy_ = spool(*ok(arrow::io::ReadableFile::Open(path)));
  }
  const std::string magic = first(4);
  if (magic.starts_with("\x1f\x8b")) codec_ = ok(arrow::util::Codec::Create(arrow::Compression::GZIP));
  if (magic == "\x28\xb5\x2f\xfd") codec_ = ok(arrow::util::Codec::Create(arrow::Compression::ZSTD));
}

std::shared_ptr<arrow::io::InputStream> Bytes::stream() const {
  const Seekable file = copy_ ? copy_ : ok(arrow::io::ReadableFile::Open(path_));
  auto stored = ok(arrow::io::RandomAccessFile::GetStream(file, 0, ok(file->GetSize())));
  if (!codec_) return stored;
  return ok(arrow::io::CompressedInputStream::Make(codec_.get(), stored));
}

Seekable Bytes::seekable() const {
  if (codec_) return spool(*stream());
  return copy_ ? copy_ : ok(arrow::io::ReadableFile::Open(path_));
}

std::string Bytes::first(int64_t count) const { return ok(stream()->Read(count))->ToString(); }

}  // namespace keylake::cli
