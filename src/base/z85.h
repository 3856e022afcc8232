// Z85: four bytes as five characters, none of which JSON has to escape.
#pragma once

#include <string>
#include <string_view>

namespace keylake {

// Pads with zeros to a multiple of four bytes.
std::string encode_z85(std::string_view bytes);
// Throws Corrupt.
std::string decode_z85(std::string_view text);

}  // namespace keylake
