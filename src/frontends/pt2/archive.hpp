#pragma once

#include "formats/zip/zip.hpp"
#include "frontends/pt2/samples.hpp"
#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

// A parameter, buffer or constant. Every element that `meta` addresses lies inside `storage`.
struct Weight {
  TensorMeta meta;
  std::string storage_name;  // The same for tied weights.
  Bytes storage;
  bool is_copy = false;  // The storage was read from a file, so only its weights keep it in memory.
};

// The parts of a .pt2 file. No pickle in it is ever run.
class Archive {
 public:
  // Throws Error that says what the file is, if it is not an export.
  explicit Archive(zip::Source file);

  const ExportedProgram& program() const { return program_; }
  Weight weight(const std::string& name);
  // Reads all the program's weights on all threads, where weight() would read each in its turn.
  void read_weights();
  // The JSON that program() was read from.
  Bytes program_document() const;
  // One for each of tensor_inputs(), and inside its storage. Throws Error if they are missing or unreadable.
  std::vector<Sample> samples() const;

 private:
  void add_payloads(const std::string& folder, const std::string& list);

  bool reads_file_;
  zip::Archive zip_;
  std::string program_member_;
  std::string samples_member_;
  ExportedProgram program_;
  Payloads payloads_;
  TextMap<Bytes> storages_;
};

// The names of the tensors that a caller passes.
std::vector<std::string> tensor_inputs(const ExportedProgram& program);

}  // namespace wootz::pt2
