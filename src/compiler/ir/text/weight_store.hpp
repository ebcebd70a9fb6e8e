#pragma once

#include <map>
#include <set>

#include "base/bytes.hpp"
#include "base/hash.hpp"

namespace wootz::ir {

// The large weights of the IR text in one folder. Each is a file in its "weights" folder, named by the hash
// of its bytes, so that all stages share the ones that they have in common, and text never holds a path.
class WeightStore {
 public:
  explicit WeightStore(std::string folder) : folder_(std::move(folder)) {}

  // Writes the file unless it is there and intact.
  Hash128 save(const Bytes& bytes);
  // Reads the file, once. Throws Error if it is missing or has other contents.
  Bytes load(const Hash128& hash);

 private:
  std::string path_of(const Hash128& hash) const;

  std::string folder_;
  std::map<std::string, Bytes> loaded_;
  std::set<std::string> saved_;
};

}  // namespace wootz::ir
