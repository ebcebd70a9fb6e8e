// The input is a .pt2 file.

#include "compiler/ir/verifier.hpp"
#include "frontends/pt2/import.hpp"
#include "fuzz/target.hpp"

void wootz::fuzz::read_input(const Bytes& input) { ir::verify(pt2::import_archive(input)); }
