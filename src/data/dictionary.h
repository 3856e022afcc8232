// Turns texts that are coded by a dictionary into plain ones, several times as fast as Arrow does.
#pragma once

#include "data/arrow.h"

namespace keylake {

// Whether it is one array of 32-bit codes for texts or bytes, of which none is null.
bool is_coded_text(const arrow::ChunkedArray& values);
// The text that each of such `codes` stands for. Throws Corrupt if there is none.
ColumnPtr spell_out(const arrow::ChunkedArray& codes, const arrow::Array& dictionary);

}  // namespace keylake
