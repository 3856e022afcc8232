// Arrow's CSV reader lets a stray quote swallow the rows after it. This refuses such a file.
#pragma once

#include <arrow/io/type_fwd.h>

namespace keylake::cli {

// A field that starts with a quote must end with one. In TSV it must do so on its own line.
void require_sound_quoting(arrow::io::InputStream& bytes, char separator);

}  // namespace keylake::cli
