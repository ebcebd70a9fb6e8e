#pragma once

#include <cuda.h>

#include <cstddef>
#include <map>

namespace standin {

// Garbage is NaN as any floating-point type, and huge as any integer of two bytes or more.
void fill_with_garbage(void* start, size_t bytes);
bool is_garbage(const void* start, size_t bytes);

// One device's memory. Each allocation has pages of its own between unmapped ones, and ends as near to those
// as its alignment allows. The pages are accessible only while the device works.
class Memory {
 public:
  CUdeviceptr allocate(size_t bytes);
  void free(CUdeviceptr start);
  void free_all();

  size_t used_bytes() const { return used_bytes_; }

  // Whether the range lies within one allocation.
  bool holds(CUdeviceptr start, size_t bytes) const;

  // Throws if anything was written just outside an allocation, where no unmapped page could notice.
  void check_margins() const;

  // Lets the device work for as long as it lives. They may nest.
  class Access {
   public:
    explicit Access(Memory& memory);
    Access(const Access&) = delete;
    ~Access();

   private:
    Memory& memory_;
  };

 private:
  struct Allocation {
    size_t bytes;
    std::byte* pages;
    size_t page_bytes;
  };

  void protect(int protection) const;

  std::map<CUdeviceptr, Allocation> allocations_;
  size_t used_bytes_ = 0;
  int accesses_ = 0;
};

// Whether the host could read this address. Only meaningful while no Access lives.
bool is_host_memory(CUdeviceptr address);

}  // namespace standin
