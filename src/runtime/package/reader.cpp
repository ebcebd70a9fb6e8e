#include "base/available_memory.hpp"
#include "base/failure.hpp"
#include "base/huge_page_faults.hpp"
#include "base/zero_pages.hpp"
#include "package_generated.h"
#include "runtime/cpu/kernel_abi.hpp"
#include "runtime/package/cuda.hpp"
#include "runtime/package/header.hpp"
#include "runtime/package/layout.hpp"
#include "runtime/package/migration.hpp"
#include "runtime/package/package.hpp"
#include "runtime/package/stored_list.hpp"
#include "runtime/package/validate.hpp"

namespace wootz::runtime {
namespace {

std::optional<Target> known_target(const stored::Code& code) {
  if (code.kernel_abi() != abi::version) return std::nullopt;
  return find_target(code.target()->string_view());
}

bool has_feature(const stored::Program& stored, std::string_view name) {
  return std::any_of(stored.features()->begin(), stored.features()->end(),
                     [&](const flatbuffers::String* feature) { return feature->string_view() == name; });
}

// Copies the FlatBuffer out as it stands, and has validate() judge the numbers.
class Decoder {
 public:
  using Segments = std::function<Bytes(uint32_t index)>;

  // `tensors` gives the segments of weights and states, and `others` those of code and attachments.
  Decoder(Segments tensors, Segments others) : tensors_(std::move(tensors)), others_(std::move(others)) {}

  Program decode(const stored::Program& stored) const {
    Program program{.entries = all<Entry>(stored.entries()),
                    .bodies = all<Entry>(stored.bodies()),
                    .kernels = all<std::string>(stored.kernels()),
                    .states = all<State>(stored.states()),
                    .sources = all<Source>(stored.sources()),
                    .attachments = all<Attachment>(stored.attachments())};
    for (const uint32_t segment : *stored.weights()) program.weights.push_back(tensors_(segment));
    for (const stored::Code* code : *stored.code()) {
      if (const std::optional<Target> target = known_target(*code)) {
        program.code.push_back({*target, others_(code->segment())});
      } else {
        program.unknown_targets.push_back(
            fmt::format("{} with kernel ABI {}", escaped(code->target()->string_view()), code->kernel_abi()));
      }
    }
    if (stored.cuda() != nullptr) {
      cuda::Program on_gpu = cuda::decode(*stored.cuda(), others_);
      if (!has_feature(stored, cuda_stretches_feature)) add_stretches(on_gpu, program.entries);
      program.cuda = std::make_shared<const cuda::Program>(std::move(on_gpu));
    }
    validate(program);
    return program;
  }

 private:
  template <class T, class Stored>
  std::vector<T> all(const flatbuffers::Vector<Stored>* items) const {
    std::vector<T> decoded;
    if (items == nullptr) return decoded;
    decoded.reserve(items->size());
    for (const auto item : checked_list(items)) decoded.push_back(decode(item));
    return decoded;
  }

  static int64_t decode(int64_t number) { return number; }
  static uint32_t decode(uint32_t number) { return number; }
  static std::string decode(const flatbuffers::String* text) { return text->str(); }

  static SizeRow decode(const stored::SizeRow* row) {
    return {SizeRow::Kind{row->kind()}, SizeOp{row->op()}, row->a(), row->b()};
  }
  static Buffer decode(const stored::Buffer* buffer) {
    return {Buffer::Space{buffer->space()}, buffer->index()};
  }
  static Check decode(const stored::Check* check) {
    return {Check::Kind{check->kind()}, check->source(), check->text()->str()};
  }
  static Measurement decode(const stored::Measurement* m) {
    return {m->step(), m->buffer(), m->min(), m->max(), m->source(), m->arena_bytes()};
  }
  static Share decode(const stored::Share* share) { return {share->source(), share->fraction()}; }
  static std::optional<Division> decode(const stored::Division* division) {
    if (division == nullptr) return std::nullopt;
    return Division{division->units(), division->units_per_task(), division->most_parts()};
  }
  static Axis decode(const stored::Axis* axis) {
    return {axis->size(), axis->min(), axis->max(), axis->text()->str()};
  }
  static Guard decode(const stored::Guard* guard) {
    return {guard->condition(), guard->text()->str(), guard->source()};
  }
  static Source decode(const stored::Source* source) {
    return {source->name()->str(), source->target()->str(), source->module_path()->str(),
            source->location()->str()};
  }

  Port decode(const stored::Port* port) const {
    return {port->name()->str(), DType{port->dtype()},         all<Axis>(port->axes()),
            port->mutated(),     all<SizeId>(port->strides()), port->storage_offset()};
  }

  Step decode(const stored::Step* step) const {
    return {.kernel = step->kernel(),
            .buffers = all<uint32_t>(step->buffers()),
            .sizes = all<SizeId>(step->sizes()),
            .tasks = step->tasks(),
            .most_parts = step->most_parts(),
            .division = decode(step->division()),
            .scratch_bytes = step->scratch_bytes(),
            .flops = step->flops(),
            .bytes = step->bytes(),
            .checks = all<Check>(step->checks()),
            .sources = all<uint32_t>(step->sources()),
            .shares = all<Share>(step->shares()),
            .body = step->body(),
            .read_only_states = all<uint32_t>(step->read_only_states())};
  }

  Entry decode(const stored::Entry* entry) const {
    return {.name = entry->name()->str(),
            .inputs = all<Port>(entry->inputs()),
            .outputs = all<Port>(entry->outputs()),
            .call_structure = entry->call_structure()->str(),
            .sizes = all<SizeRow>(entry->sizes()),
            .guards = all<Guard>(entry->guards()),
            .buffers = all<Buffer>(entry->buffers()),
            .arena_bytes = entry->arena_bytes(),
            .steps = all<Step>(entry->steps()),
            .measurements = all<Measurement>(entry->measurements())};
  }

  State decode(const stored::State* state) const {
    return {state->name()->str(), DType{state->dtype()}, all<int64_t>(state->shape()),
            tensors_(state->segment())};
  }

  Attachment decode(const stored::Attachment* attachment) const {
    return {attachment->name()->str(), others_(attachment->segment())};
  }

  Segments tensors_;
  Segments others_;
};

PackageLayout layout_of(const Bytes& file) {
  return {file.size(), [&](uint64_t offset, size_t size) { return file.slice(offset, size); }};
}

Program decode_in_place(const PackageLayout& layout, const Bytes& file) {
  const auto slice = [&](uint32_t index) {
    return file.slice(layout.segment(index).offset, layout.segment(index).size);
  };
  return Decoder(slice, slice).decode(layout.program());
}

void require_trusted_name(const ReadOnlyFile& file) {
  if (is_package(file.read_start(sizeof(PackageHeader)))) return require_package_name(file.path());
  fail(Failure::Kind::damaged_package, "this is not a Wootz package");
}

Bytes allocate_copy(const ReadOnlyFile& file) {
  constexpr uint64_t smallest_asked_for = 16 << 20;  // Asking takes as long as loading a small package.
  const uint64_t available = file.size() < smallest_asked_for ? UINT64_MAX : available_memory();
  if (file.size() > available) {
    fail(Failure::Kind::out_of_memory,
         "out of memory: the package has {:.2f} GB, and {:.2f} GB is available; map it instead, with --map, "
         "map=True or wootz_model_load_mapped",
         gigabytes(file.size()), gigabytes(available));
  }
  return Bytes::allocate(file.size());
}

}  // namespace

Package load_package(const ReadOnlyFile& file, Loading loading) {
  require_trusted_name(file);
  if (loading == Loading::map) {
    const Bytes mapping = file.map();
    return {mapping, read_package(mapping)};
  }
  // What is checked is the copy, so a file that is being overwritten gives one whole package or an error.
  const Bytes copy = allocate_copy(file);
  HugePageFaults faults(copy);
  const auto fill = [&](uint64_t offset, size_t size) {
    if (size > 0) faults.touch(offset);
    file.read(offset, {copy.mutable_data() + offset, size});
    return copy.slice(offset, size);
  };
  const PackageLayout layout(copy.size(), fill);
  layout.verify(copy, fill);
  return {copy, decode_in_place(layout, copy)};
}

Program read_package(const Bytes& file) {
  const PackageLayout layout = layout_of(file);
  layout.verify(file);
  return decode_in_place(layout, file);
}

void verify_package(const Bytes& file) { layout_of(file).verify(file); }

Program read_package_without_weights(const ReadOnlyFile& file) {
  require_trusted_name(file);
  const PackageLayout layout(file.size(),
                             [&](uint64_t offset, size_t size) { return file.read(offset, size); });
  const auto zeros = [&](uint32_t index) { return zero_pages(layout.segment(index).size); };
  const auto read = [&](uint32_t index) {
    Bytes bytes = file.read(layout.segment(index).offset, layout.segment(index).size);
    layout.verify_segment(index, bytes);
    return bytes;
  };
  return Decoder(zeros, read).decode(layout.program());
}

}  // namespace wootz::runtime
