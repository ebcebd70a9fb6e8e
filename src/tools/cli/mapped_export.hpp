#pragma once

#include "api/open/model_file.hpp"

namespace wootz::cli {

// Has a .pt2 file read where it lies in the page cache, which saves a copy of its weights. Any other file
// stays as it is. If the file is then cut short, the process ends with an error, so no library can do this.
void map_export(api::ModelFile& file);

}  // namespace wootz::cli
