#include "input/bytes.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>

namespace keylake::cli {
namespace {

using Seekable = std::shared_ptr<arrow::io::RandomAccessFile>;

// Copies what read(into, size) gives, until it gives nothing.
template <class Read>
Seekable spool(const Read& read) {
  std::string path = std::filesystem::temp_directory_path() / "keylake-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) refuse("cannot make {}: {}", path, std::generic_category().message(errno));
  unlink(path.c_str());
  const auto writer = ok(arrow::io::FileOutputStream::Open(dup(descriptor)));
  std::string block(1 << 20, '\0');
  while (const int64_t size = read(block.data(), std::ssize(block)))
    ok(writer->Write(block.data(), size));
  ok(writer->Close());
  return ok(arrow::io::ReadableFile::Open(descriptor));
}

// Arrow's files must be able to seek.
Seekable spool_pipe(std::istream& pipe) {
  return spool([&](char* into, int64_t size) {
    pipe.read(into, size);
    if (pipe.bad() || (pipe.fail() && !pipe.eof())) refuse("it cannot be read");
    return pipe.gcount();
  });
}

}  // namespace

Bytes::Bytes(const std::string& path) : path_(path) {
  std::error_code error;
  const auto kind = std::filesystem::status(path, error).type();
  if (path == "-") {
    std::ios::sync_with_stdio(false);  // Or a failed read would pass for the end.
    copy_ = spool_pipe(std::cin);
  } else if (error || kind == std::filesystem::file_type::directory) {
    throw InvalidArgument(error ? error.message() : "it is a directory");
  } else if (kind != std::filesystem::file_type::regular) {
    std::ifstream pipe(path);
    copy_ = spool_pipe(pipe);
  }
  const std::string magic = first(4);
  if (magic.starts_with("\x1f\x8b"))
    codec_ = ok(arrow::util::Codec::Create(arrow::Compression::GZIP));
  if (magic == "\x28\xb5\x2f\xfd")
    codec_ = ok(arrow::util::Codec::Create(arrow::Compression::ZSTD));
}

std::shared_ptr<arrow::io::InputStream> Bytes::stream() const {
  const Seekable file = copy_ ? copy_ : ok(arrow::io::ReadableFile::Open(path_));
  auto stored = ok(arrow::io::RandomAccessFile::GetStream(file, 0, ok(file->GetSize())));
  if (!codec_) return stored;
  return ok(arrow::io::CompressedInputStream::Make(codec_.get(), stored));
}

Seekable Bytes::seekable() const {
  if (codec_) {
    return spool(
        [plain = stream()](char* into, int64_t size) { return ok(plain->Read(size, into)); });
  }
  return copy_ ? copy_ : ok(arrow::io::ReadableFile::Open(path_));
}

std::string Bytes::first(int64_t count) const { return ok(stream()->Read(count))->ToString(); }

}  // namespace keylake::cli
