#pragma once

#include <string_view>

namespace wootz::api {

// For a file in no format of ours: what it seems to be and what to do, to follow "the file is ".
// The importer of exports tells zip files apart.
std::string_view explain_foreign_file(std::string_view contents);

}  // namespace wootz::api
