#pragma once

#include <span>
#include <string>

namespace wootz::runtime::cuda {

// One of NVIDIA's libraries, found when it is first needed, so that the same build runs where there is none.
// It is never unloaded.
class SharedLibrary {
 public:
  // Tries each name where the system looks, and then in the toolkit and in NVIDIA's Python packages.
  // Throws a Failure that says `what` is missing, and then the `remedy`.
  SharedLibrary(std::span<const char* const> names, std::string what, std::string_view remedy);

  const std::string& path() const { return path_; }

  // For one that this library opens by its bare name, and would miss in a folder that the system does not
  // search. Does nothing if it is not there.
  void load_neighbour(std::string_view name) const;

  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(find(symbol));
  }

 private:
  void* find(const char* symbol) const;

  std::string what_;
  std::string path_;
  void* handle_ = nullptr;
};

// Adds a folder to those that libraries are sought in.
void add_library_folder(std::string folder);

}  // namespace wootz::runtime::cuda
