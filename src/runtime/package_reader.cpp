#include <cstring>

#include "base/error.hpp"
#include "package_generated.h"
#include "runtime/package.hpp"
#include "runtime/package_header.hpp"
#include "runtime/validate.hpp"

namespace wootz::runtime {
namespace {

void expect(bool condition, std::string_view otherwise) {
  require(condition, "the package is damaged ({}); copy or compile it again", otherwise);
}

PackageHeader read_header(const Bytes& file) {
  require(is_package(file), "this is not a Wootz package");
  expect(file.size() >= sizeof(PackageHeader), "it ends within its header");
  const PackageHeader ours;
  PackageHeader header;
  std::memcpy(&header, file.data(), sizeof header);

  require(
      header.format_version == ours.format_version && header.abi_version == ours.abi_version,
      "the package has format {}.{}, but this Wootz reads {}.{}; compile the model again, or use the Wootz "
      "that made it",
      header.format_version, header.abi_version, ours.format_version, ours.abi_version);
  expect(header.file_bytes == file.size(),
         fmt::format("it has {} bytes, not {}", file.size(), header.file_bytes));
  expect(header.metadata_bytes < FLATBUFFERS_MAX_BUFFER_SIZE && header.segments_offset() <= file.size(),
         "its metadata does not fit in it");
  return header;
}

const stored::Program& verified_root(const Bytes& metadata) {
  constexpr flatbuffers::uoffset_t max_depth = 8;
  // Each table takes at least four bytes, so only a buffer whose tables share children can have more.
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(metadata.size() / 4);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(metadata.data()), metadata.size(),
                                 max_depth, max_tables);
  expect(stored::VerifyProgramBuffer(verifier), "its metadata is malformed");
  return *stored::GetProgram(metadata.data());
}

// Copies the FlatBuffer out as it stands. validate() then judges the numbers.
class Decoder {
 public:
  explicit Decoder(Bytes segments) : segments_(std::move(segments)) {}

  Program decode(const stored::Program* program) const {
    return {all<Entry>(program->entries()), all<std::string>(program->kernels()),
            all<Code>(program->code()),     all<Bytes>(program->weights()),
            all<State>(program->states()),  all<Source>(program->sources())};
  }

 private:
  template <class T, class Stored>
  std::vector<T> all(const flatbuffers::Vector<Stored>* items) const {
    std::vector<T> decoded;
    decoded.reserve(items->size());
    for (const auto item : *items) decoded.push_back(decode(item));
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
  static Check decode(const stored::Check* check) { return {Check::Kind{check->kind()}, check->source()}; }
  static Share decode(const stored::Share* share) { return {share->source(), share->fraction()}; }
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
    return {port->name()->str(), DType{port->dtype()}, all<Axis>(port->axes()), port->mutated()};
  }

  Step decode(const stored::Step* step) const {
    return {.kernel = step->kernel(),
            .device = Device{step->device()},
            .buffers = all<uint32_t>(step->buffers()),
            .sizes = all<SizeId>(step->sizes()),
            .tasks = step->tasks(),
            .scratch_bytes = step->scratch_bytes(),
            .flops = step->flops(),
            .bytes = step->bytes(),
            .checks = all<Check>(step->checks()),
            .sources = all<uint32_t>(step->sources()),
            .shares = all<Share>(step->shares())};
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
            .steps = all<Step>(entry->steps())};
  }

  Bytes decode(const stored::Segment* segment) const {
    expect(segment->offset() <= segments_.size() && segment->size() <= segments_.size() - segment->offset() &&
               segment->offset() % cache_line_bytes == 0,
           "a segment is out of place");
    return segments_.slice(segment->offset(), segment->size());
  }

  State decode(const stored::State* state) const {
    return {state->name()->str(), DType{state->dtype()}, all<int64_t>(state->shape()),
            decode(state->initial())};
  }

  Code decode(const stored::Code* code) const {
    Bytes shared_object = decode(code->shared_object());
    expect(hash128(shared_object.text()) == Hash128{code->checksum()->high(), code->checksum()->low()},
           "its code fails its checksum");
    return {Target{code->target()}, std::move(shared_object)};
  }

  Bytes segments_;
};

}  // namespace

bool is_package(const Bytes& file) {
  const PackageHeader ours;
  return file.text().starts_with({ours.magic.data(), ours.magic.size()});
}

Program read_package(const Bytes& file) {
  const PackageHeader header = read_header(file);
  const Bytes metadata = file.slice(sizeof header, header.metadata_bytes);
  expect(hash128(metadata.text()) == header.metadata_checksum, "its metadata fails its checksum");

  const Decoder decoder(file.slice(header.segments_offset(), file.size() - header.segments_offset()));
  Program program = decoder.decode(&verified_root(metadata));
  validate(program);
  return program;
}

}  // namespace wootz::runtime
