#include <algorithm>
#include <cstring>

#include "base/failure.hpp"
#include "package_generated.h"
#include "runtime/cuda/stored.hpp"
#include "runtime/kernel_abi.hpp"
#include "runtime/package.hpp"
#include "runtime/package_header.hpp"
#include "runtime/stored_list.hpp"
#include "runtime/validate.hpp"

namespace wootz::runtime {
namespace {

void expect(bool condition, std::string_view otherwise) {
  if (!condition) fail_damaged(otherwise);
}

[[noreturn]] void refuse_newer(std::string_view need) {
  fail(
      Failure::Kind::newer_package,
      "the package needs {}, which only a later Wootz has; upgrade, or compile the model again with this one",
      need);
}

PackageHeader read_header(const Bytes& file) {
  if (!is_package(file)) fail(Failure::Kind::damaged_package, "this is not a Wootz package");
  expect(file.size() >= sizeof(PackageHeader), "it ends within its header");
  const PackageHeader ours;
  PackageHeader header;
  std::memcpy(&header, file.data(), sizeof header);

  expect(header.format_version != 0, "it has no version");
  if (header.format_version > ours.format_version)
    refuse_newer(fmt::format("format {}", header.format_version));
  expect(header.file_bytes == file.size(),
         fmt::format("it has {} bytes, not {}", file.size(), header.file_bytes));
  expect(header.metadata_bytes < FLATBUFFERS_MAX_BUFFER_SIZE && header.segments_offset() <= file.size(),
         "its metadata does not fit in it");
  return header;
}

const stored::Program& read_metadata(const Bytes& file, const PackageHeader& header) {
  const Bytes metadata = file.slice(sizeof header, header.metadata_bytes);
  expect(hash128(metadata.text()) == header.metadata_checksum, "its metadata fails its checksum");

  constexpr flatbuffers::uoffset_t max_depth = 8;
  // Each table takes at least four bytes, so only a buffer whose tables share children can have more.
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(metadata.size() / 4);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(metadata.data()), metadata.size(),
                                 max_depth, max_tables);
  expect(stored::VerifyProgramBuffer(verifier), "its metadata is malformed");
  return *stored::GetProgram(metadata.data());
}

// The bulk data of a package.
class Segments {
 public:
  Segments(const Bytes& file, const PackageHeader& header, const stored::Program& program)
      : area_(file.slice(header.segments_offset(), file.size() - header.segments_offset())),
        list_(checked_list(program.segments())) {
    uint64_t end = 0;
    for (const stored::Segment* segment : list_) {
      expect(end <= segment->offset() && segment->offset() <= area_.size() &&
                 segment->size() <= area_.size() - segment->offset() &&
                 segment->offset() % cache_line_bytes == 0,
             "a segment is out of place");
      end = segment->offset() + segment->size();
    }
  }

  uint32_t count() const { return list_.size(); }

  Bytes operator[](uint32_t index) const {
    expect(index < count(), "a segment is missing");
    return area_.slice(list_[index]->offset(), list_[index]->size());
  }

  bool is_intact(uint32_t index) const {
    const Hash128 hash = hash128((*this)[index].text());
    return hash == Hash128{list_[index]->checksum_high(), list_[index]->checksum_low()};
  }

 private:
  Bytes area_;
  const flatbuffers::Vector<const stored::Segment*>& list_;
};

std::optional<Target> known_target(const stored::Code& code) {
  if (code.kernel_abi() != abi::version) return std::nullopt;
  return find_target(code.target()->string_view());
}

// Copies the FlatBuffer out as it stands. validate() then judges the numbers.
class Decoder {
 public:
  explicit Decoder(const Segments& segments) : segments_(segments) {}

  Program decode(const stored::Program& stored) const {
    Program program{.entries = all<Entry>(stored.entries()),
                    .bodies = all<Entry>(stored.bodies()),
                    .kernels = all<std::string>(stored.kernels()),
                    .states = all<State>(stored.states()),
                    .sources = all<Source>(stored.sources()),
                    .attachments = all<Attachment>(stored.attachments())};
    for (const uint32_t segment : *stored.weights()) program.weights.push_back(segments_[segment]);
    for (const stored::Code* code : *stored.code()) {
      if (const std::optional<Target> target = known_target(*code)) {
        program.code.push_back({*target, code_in(code->segment())});
      } else {
        program.unknown_targets.push_back(
            fmt::format("{} with kernel ABI {}", escaped(code->target()->string_view()), code->kernel_abi()));
      }
    }
    if (stored.cuda() != nullptr) {
      program.cuda = std::make_shared<const cuda::Program>(
          cuda::decode(*stored.cuda(), [&](uint32_t segment) { return code_in(segment); }));
    }
    return program;
  }

 private:
  Bytes code_in(uint32_t segment) const {
    expect(segments_.is_intact(segment), "its code fails its checksum");
    return segments_[segment];
  }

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
            .buffers = all<uint32_t>(step->buffers()),
            .sizes = all<SizeId>(step->sizes()),
            .tasks = step->tasks(),
            .most_parts = step->most_parts(),
            .scratch_bytes = step->scratch_bytes(),
            .flops = step->flops(),
            .bytes = step->bytes(),
            .checks = all<Check>(step->checks()),
            .sources = all<uint32_t>(step->sources()),
            .shares = all<Share>(step->shares()),
            .body = step->body()};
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
            segments_[state->segment()]};
  }

  Attachment decode(const stored::Attachment* attachment) const {
    return {attachment->name()->str(), segments_[attachment->segment()]};
  }

  const Segments& segments_;
};

std::string owner_of(uint32_t segment, const stored::Program& program) {
  for (const stored::State* state : *program.states()) {
    if (state->segment() == segment)
      return fmt::format("the state '{}'", escaped(state->name()->string_view()));
  }
  for (const stored::Attachment* attachment : *program.attachments()) {
    if (attachment->segment() == segment)
      return fmt::format("the attachment '{}'", escaped(attachment->name()->string_view()));
  }
  for (uint32_t i = 0; i < program.weights()->size(); ++i) {
    if (program.weights()->Get(i) == segment) return fmt::format("weight {}", i);
  }
  return fmt::format("segment {}", segment);
}

}  // namespace

void fail_damaged(std::string_view fault) {
  fail(Failure::Kind::damaged_package, "the package is damaged ({}); copy or compile it again", fault);
}

bool is_package(const Bytes& file) {
  const PackageHeader ours;
  return file.text().starts_with({ours.magic.data(), ours.magic.size()});
}

Program read_package(const Bytes& file) {
  const PackageHeader header = read_header(file);
  const stored::Program& stored = read_metadata(file, header);
  // No feature is defined yet.
  if (stored.features()->size() > 0)
    refuse_newer(fmt::format("the feature '{}'", escaped(stored.features()->Get(0)->string_view())));
  const Segments segments(file, header, stored);
  Program program = Decoder(segments).decode(stored);
  validate(program);
  return program;
}

void verify_package(const Bytes& file) {
  read_package(file);
  const PackageHeader header = read_header(file);
  const stored::Program& stored = read_metadata(file, header);
  const Segments segments(file, header, stored);

  const std::byte* end = file.data() + sizeof header + header.metadata_bytes;
  const auto expect_padding_to = [&](const std::byte* next) {
    expect(std::count(end, next, std::byte{0}) == next - end, "its padding is not zero");
  };
  for (uint32_t i = 0; i < segments.count(); ++i) {
    if (!segments.is_intact(i)) fail_damaged(owner_of(i, stored) + " fails its checksum");
    expect_padding_to(segments[i].data());
    end = segments[i].data() + segments[i].size();
  }
  expect_padding_to(file.data() + file.size());
}

}  // namespace wootz::runtime
