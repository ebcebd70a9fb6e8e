#pragma once

#include "pt2/schema.hpp"
#include "pt2/zip.hpp"

namespace wootz::pt2 {

// A parameter, buffer or constant. Every element that `meta` addresses lies inside `storage`.
struct Weight {
  TensorMeta meta;
  std::string storage_name;  // The same for tied weights.
  Bytes storage;
};

// The parts of a .pt2 file. Pickled members are never opened.
class Archive {
 public:
  // Throws Error that says what the file is, if it is not an export.
  explicit Archive(Bytes file);

  const ExportedProgram& program() const { return program_; }
  Weight weight(const std::string& name);

 private:
  void add_payloads(const std::string& folder, const std::string& list);

  Zip zip_;
  ExportedProgram program_;
  Payloads payloads_;
  std::unordered_map<std::string, Bytes> storages_;
};

}  // namespace wootz::pt2
