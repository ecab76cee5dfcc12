//! The table of calls: each name, with the types of its parameters.

use shoal_ir_graph::Type::{I32, I64};
use shoal_ir_graph::{FuncId, Module, Signature, Type};
use shoal_runtime::words::{Code, Library, Word};

use crate::abi::Errno;
use crate::{State, clocks, descriptors, files, listing, paths, poll, process, status};

pub(crate) fn add(library: &Library<State>, module: &mut Module, name: &str) -> Option<FuncId> {
    let call = Call { library, module, name };
    Some(match name {
        "args_get" => call.is([I32; 2], process::args_get),
        "args_sizes_get" => call.is([I32; 2], process::args_sizes_get),
        "environ_get" => call.is([I32; 2], process::environ_get),
        "environ_sizes_get" => call.is([I32; 2], process::environ_sizes_get),
        "proc_exit" => call.giving(None, [I32], process::proc_exit),
        "random_get" => call.is([I32; 2], process::random_get),
        "sched_yield" => call.is([], process::sched_yield),

        "clock_res_get" => call.is([I32; 2], clocks::clock_res_get),
        "clock_time_get" => call.is([I32, I64, I32], clocks::clock_time_get),
        "poll_oneoff" => call.is([I32; 4], poll::poll_oneoff),

        "fd_close" => call.is([I32], descriptors::fd_close),
        "fd_renumber" => call.is([I32; 2], descriptors::fd_renumber),
        "fd_prestat_get" => call.is([I32; 2], descriptors::fd_prestat_get),
        "fd_prestat_dir_name" => call.is([I32; 3], descriptors::fd_prestat_dir_name),

        "fd_read" => call.is([I32; 4], files::fd_read),
        "fd_write" => call.is([I32; 4], files::fd_write),
        "fd_pread" => call.is([I32, I32, I32, I64, I32], files::fd_pread),
        "fd_pwrite" => call.is([I32, I32, I32, I64, I32], files::fd_pwrite),
        "fd_seek" => call.is([I32, I64, I32, I32], files::fd_seek),
        "fd_tell" => call.is([I32; 2], files::fd_tell),
        "fd_sync" => call.is([I32], files::fd_sync),
        "fd_datasync" => call.is([I32], files::fd_datasync),
        "fd_advise" => call.is([I32, I64, I64, I32], files::fd_advise),
        "fd_allocate" => call.is([I32, I64, I64], files::fd_allocate),
        "fd_filestat_set_size" => call.is([I32, I64], files::fd_filestat_set_size),
        "fd_readdir" => call.is([I32, I32, I32, I64, I32], listing::fd_readdir),

        "fd_fdstat_get" => call.is([I32; 2], status::fd_fdstat_get),
        "fd_fdstat_set_flags" => call.is([I32; 2], status::fd_fdstat_set_flags),
        "fd_filestat_get" => call.is([I32; 2], status::fd_filestat_get),
        "fd_filestat_set_times" => call.is([I32, I64, I64, I32], status::fd_filestat_set_times),

        "path_open" => call.is([I32, I32, I32, I32, I32, I64, I64, I32, I32], paths::path_open),
        "path_filestat_get" => call.is([I32; 5], paths::path_filestat_get),
        "path_filestat_set_times" => call.is([I32, I32, I32, I32, I64, I64, I32], paths::path_filestat_set_times),
        "path_readlink" => call.is([I32; 6], paths::path_readlink),
        "path_create_directory" => call.is([I32; 3], paths::path_create_directory),
        "path_remove_directory" => call.is([I32; 3], paths::path_remove_directory),
        "path_unlink_file" => call.is([I32; 3], paths::path_unlink_file),
        "path_rename" => call.is([I32; 6], paths::path_rename),
        "path_link" => call.is([I32; 7], paths::path_link),
        "path_symlink" => call.is([I32; 5], paths::path_symlink),

        "fd_fdstat_set_rights" => call.is([I32, I64, I64], left_out),
        "proc_raise" => call.is([I32], left_out),
        "sock_accept" => call.is([I32; 3], left_out),
        "sock_recv" => call.is([I32; 6], left_out),
        "sock_send" => call.is([I32; 5], left_out),
        "sock_shutdown" => call.is([I32; 2], left_out),
        _ => return None,
    })
}

fn left_out<'c, const N: usize>(c: Code<'c>, _: [Word<'c>; N]) {
    c.ret(Errno::NOSYS);
}

/// Emits a call's steps, given its parameters. If they reach their end, the call succeeds.
type Body<const N: usize> = for<'c> fn(Code<'c>, [Word<'c>; N]);

struct Call<'a> {
    library: &'a Library<State>,
    module: &'a mut Module,
    name: &'a str,
}

impl Call<'_> {
    /// Defines a call that gives an `errno`.
    fn is<const N: usize>(self, params: [Type; N], body: Body<N>) -> FuncId {
        self.giving(Some(I32), params, body)
    }

    fn giving<const N: usize>(self, result: Option<Type>, params: [Type; N], body: Body<N>) -> FuncId {
        let function = self.library.declare(self.module, self.name, Signature::new(params, result));
        self.library.define(self.module, function, |c| body(c, std::array::from_fn(|index| c.param(index))));
        function
    }
}
