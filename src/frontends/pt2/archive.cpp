#include "frontends/pt2/archive.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/size_op.hpp"
#include "frontends/pt2/advice.hpp"
#include "runtime/cpu/parallel.hpp"

namespace wootz::pt2 {
namespace {

constexpr const char* old_format =
    "this export is in an old format, with pickled weights; save it again with PyTorch 2.9 or later";

// PyTorch puts the members in one folder, named after the file as it was first saved. Whoever zips them again
// may drop that folder, or add more.
struct Location {
  std::string root;
  std::string model;

  std::string weight_list() const { return root + "data/weights/" + model + "_weights_config.json"; }
};

[[noreturn]] void refuse(const std::vector<std::string>& names) {
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(names, [&](const std::string& name) { return name.find(part) != name.npos; });
  };
  constexpr const char* remedy =
      "export the model with torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")";
  require(!has("data/aotinductor/"), "this is an AOTInductor package, which holds no graph; {}", remedy);
  require(!has("/constants.pkl"), "this is a TorchScript file, not an export; {}", remedy);
  require(!has("/data.pkl"), "this is a torch.save checkpoint, which holds no graph; {}", remedy);
  require(!has("serialized_exported_program.json"), "{}", old_format);
  for (const std::string& name : names) {
    const bool is_model = name.ends_with(".pt2") || name.ends_with(".gguf") || name.ends_with(".wootz");
    require(!is_model || name.starts_with("__MACOSX/"), "this zip file holds {}; unpack it first",
            escaped(name));
  }
  fail("this zip file holds no exported program; {}", remedy);
}

// From "ROOT/models/MODEL.json".
std::optional<Location> location_of(std::string_view name) {
  constexpr std::string_view folder = "models/";
  constexpr std::string_view extension = ".json";
  if (!name.ends_with(extension)) return std::nullopt;
  name.remove_suffix(extension.size());
  const std::string_view model = name.substr(name.rfind('/') + 1);
  name.remove_suffix(model.size());
  if (!name.ends_with(folder)) return std::nullopt;
  name.remove_suffix(folder.size());
  // macOS keeps the attributes of each file in another, with this prefix.
  if (model.starts_with("._") || !(name.empty() || name.ends_with('/'))) return std::nullopt;
  return Location{std::string(name), std::string(model)};
}

Location locate_model(const zip::Archive& zip) {
  const std::vector<std::string> names = zip.names();
  std::vector<Location> found;
  for (const std::string& name : names) {
    if (std::optional<Location> location = location_of(name)) found.push_back(std::move(*location));
  }
  if (found.empty()) refuse(names);
  // Other JSON may lie in a folder that happens to have that name.
  const auto is_stray = [&](const Location& location) { return !zip.contains(location.weight_list()); };
  if (!std::ranges::all_of(found, is_stray)) std::erase_if(found, is_stray);
  require(found.size() == 1,
          "the archive holds {} programs; save each to its own file with torch.export.save", found.size());
  return found[0];
}

Bytes read_document(const zip::Archive& zip, const std::string& name) {
  require(zip.size(name) <= limits::json_bytes, "the archive's {} has {} bytes, and Wootz reads at most {}",
          escaped(name), zip.size(name), limits::json_bytes);
  return zip.read(name);
}

void check_bounds(const std::string& name, const Weight& weight) {
  const TensorMeta& meta = weight.meta;
  const auto number = [&](const SymInt& size) {
    require(size.expression.empty() && size.value >= 0,
            "the archive is damaged: the weight {} has a negative or symbolic size, stride or offset",
            escaped(name));
    return size.value;
  };
  int64_t last = number(meta.storage_offset);
  bool empty = false;
  for (size_t axis = 0; axis < meta.sizes.size(); ++axis) {
    const int64_t extent = number(meta.sizes[axis]);
    empty = empty || extent == 0;
    last = apply(SizeOp::add, last, apply(SizeOp::multiply, extent - 1, number(meta.strides[axis])));
  }
  if (empty) return;
  require(weight.storage.size() > 0,
          "the weight {} has no data; export the model with real weights, not on the meta device",
          escaped(name));
  require(last < static_cast<int64_t>(weight.storage.size()) / byte_size(meta.dtype),
          "the archive is damaged: the weight {} reaches past the {} bytes of its storage", escaped(name),
          weight.storage.size());
}

}  // namespace

Archive::Archive(zip::Source file)
    : reads_file_(!std::holds_alternative<Bytes>(file)), zip_(std::move(file)) {
  const auto [root, model] = locate_model(zip_);
  require(!zip_.contains(root + "byteorder") || read_document(zip_, root + "byteorder").text() == "little",
          "the archive has big-endian weights; save it on a little-endian machine");
  require(!zip_.contains(root + "data/weights/" + model + ".pt"), "{}", old_format);
  program_member_ = root + "models/" + model + ".json";
  samples_member_ = root + "data/sample_inputs/" + model + ".pt";
  program_ = parse_program(program_document().text());
  add_payloads(root + "data/weights/", model + "_weights_config.json");
  add_payloads(root + "data/constants/", model + "_constants_config.json");
}

Bytes Archive::program_document() const { return read_document(zip_, program_member_); }

std::vector<Sample> Archive::samples() const {
  const std::vector<std::string> names = tensor_inputs(program_);
  require(zip_.contains(samples_member_) && zip_.size(samples_member_) > 0, "there are none");
  std::vector<Sample> samples = read_samples(zip_.borrow(samples_member_), names.size());
  for (size_t i = 0; i < names.size(); ++i) check_bounds(names[i], {samples[i].meta, "", samples[i].storage});
  return samples;
}

void Archive::add_payloads(const std::string& folder, const std::string& list) {
  for (auto& [name, payload] : parse_payloads(read_document(zip_, folder + list).text())) {
    payload.member.insert(0, folder);
    payloads_.emplace(name, std::move(payload));
  }
}

void Archive::read_weights() {
  std::vector<std::pair<Bytes*, std::function<Bytes()>>> reads;
  size_t bytes = 0;
  for (const Role& input : program_.input_roles) {
    const auto found = payloads_.find(input.target);
    if (found == payloads_.end() || !found->second.meta) continue;  // weight() says what is wrong.
    const std::string& member = found->second.member;
    if (const auto [storage, added] = storages_.emplace(member); added) {
      reads.emplace_back(&storage->second, zip_.locate(member));
      bytes += zip_.size(member);
    }
  }
  const auto read = [&](int64_t i) { *reads[i].first = reads[i].second(); };
  if (bytes > runtime::read_task_bytes) return runtime::for_each_task(std::ssize(reads), read);
  for (int64_t i = 0; i < std::ssize(reads); ++i) read(i);
}

Weight Archive::weight(const std::string& name) {
  const auto found = payloads_.find(name);
  require(found != payloads_.end(), "the archive is damaged: it lacks the weight {}", escaped(name));
  const auto& [member, meta] = found->second;
  if (!meta) {
    fail(
        "the weight {} is a pickled tensor subclass, and Wootz never runs pickle; to replace it with the "
        "plain "
        "tensors inside it, export with torch.export.export(model, example_inputs).run_decompositions({{}})",
        escaped(name));
  }
  require(meta->unsupported.empty(), "the weight {} cannot be read: {} tensors are not supported{}",
          escaped(name), meta->unsupported,
          meta->unsupported == "float8" ? fmt::format(". {}", quantization_advice) : "");
  if (!storages_.contains(member)) storages_.emplace(member, zip_.borrow(member));
  Weight weight{*meta, member, storages_.at(member), reads_file_};
  check_bounds(name, weight);
  return weight;
}

std::vector<std::string> tensor_inputs(const ExportedProgram& program) {
  std::vector<std::string> names;
  for (size_t i = 0; i < program.graph.inputs.size(); ++i) {
    const Argument& input = program.graph.inputs[i];
    if (program.input_roles[i].kind == "user_input" && input.kind == Argument::Kind::tensor)
      names.push_back(input.name);
  }
  return names;
}

}  // namespace wootz::pt2
