//! WASI's calls, compiled and called one by one. The numbers here are the specification's, not the crate's.
#![allow(unsafe_code)] // Compiled code is called, on memory that the test owns.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use shoal::codegen::Loaded;
use shoal::ir::{Data, FuncId, Linkage, Module};
use shoal_wasi::{Grants, Wasi};

use crate::support::Sandbox;

const CALLS: &str = "args_get args_sizes_get environ_get environ_sizes_get clock_res_get clock_time_get fd_advise \
    fd_allocate fd_close fd_datasync fd_fdstat_get fd_fdstat_set_flags fd_fdstat_set_rights fd_filestat_get \
    fd_filestat_set_size fd_filestat_set_times fd_pread fd_prestat_get fd_prestat_dir_name fd_pwrite fd_read \
    fd_readdir fd_renumber fd_seek fd_sync fd_tell fd_write path_create_directory path_filestat_get \
    path_filestat_set_times path_link path_open path_readlink path_remove_directory path_rename path_symlink \
    path_unlink_file poll_oneoff proc_exit proc_raise sched_yield random_get sock_accept sock_recv sock_send \
    sock_shutdown";

const BADF: i64 = 8;
const EXIST: i64 = 20;
const FAULT: i64 = 21;
const INVAL: i64 = 28;
const ISDIR: i64 = 31;
const LOOP: i64 = 32;
const NAMETOOLONG: i64 = 37;
const NOENT: i64 = 44;
const NOSYS: i64 = 52;
const NOTDIR: i64 = 54;
const NOTEMPTY: i64 = 55;
const NOTSUP: i64 = 58;
const NOTCAPABLE: i64 = 76;
const FOLLOW: i64 = 1;
const CREAT: i64 = 1;
const DIRECTORY: i64 = 2;
const EXCL: i64 = 4;
const TRUNC: i64 = 8;
const READ: i64 = 1 << 1;
const WRITE: i64 = 1 << 6;

const MEMORY: i64 = 1 << 16;
/// The granted folder's descriptor, and where calls leave their results.
const ROOT: i64 = 3;
const OUT: i64 = 0;

/// A guest that has the folder `granted` of a sandbox, whose path is a constant of the code.
struct Guest {
    code: Loaded,
    calls: HashMap<&'static str, FuncId>,
    memory: Vec<u8>,
    top: i64,
    /// What the code knows the current sandbox by, while it opens the folder.
    link: std::path::PathBuf,
}

/// The calls are compiled once, and the tests take turns.
static GUEST: LazyLock<Mutex<Guest>> = LazyLock::new(|| {
    let link = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("wasi-{}", std::process::id()));
    let mut module = Module::new();
    let record = module.add_data(Data::zeroed("memory", 16).exported());
    let mut wasi = Wasi::new(&mut module, Some(record));
    let mut calls: HashMap<_, _> =
        CALLS.split_whitespace().map(|name| (name, wasi.function(&mut module, name).unwrap())).collect();
    let grants = Grants::default().variable("A", "old").inherit("NOT SET").variable("A", "1=2").inherit("PATH");
    calls.insert("setup", wasi.setup(&mut module, &grants.folder(link.join("granted").to_str().unwrap())));
    calls.values().for_each(|&call| module.set_linkage(call, Linkage::Export));
    let (code, mut memory) = (shoal::jit(module, &[]).unwrap(), vec![0; MEMORY as usize]);
    unsafe { code.data_address(record).unwrap().cast::<[i64; 2]>().write([memory.as_mut_ptr() as i64, MEMORY]) };
    Mutex::new(Guest { code, calls, memory, top: 0, link })
});

/// A guest in `granted`, which holds `file` and `sub/inner`, and has `secret` beside it.
fn start() -> (MutexGuard<'static, Guest>, Sandbox) {
    let sandbox = Sandbox::with(&[("granted/file", "0123456789"), ("granted/sub/inner", "in"), ("secret", "hush")]);
    let mut guest = GUEST.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    (0..16).for_each(|fd| _ = guest.call("fd_close", &[fd]));
    guest.top = 4096;
    static ARGV: [&[u8; 4]; 2] = [b"app\0", b"x y\0"];
    symlink(sandbox.path(""), &guest.link).unwrap();
    guest.call("setup", &[2, ARGV.as_ptr() as i64]);
    fs::remove_file(&guest.link).unwrap();
    (guest, sandbox)
}

impl Guest {
    fn call(&mut self, name: &str, arguments: &[i64]) -> i64 {
        unsafe { self.code.call(self.calls[name], arguments) }.unwrap().unwrap_or(0)
    }

    #[track_caller]
    fn ok(&mut self, name: &str, arguments: &[i64]) {
        assert_eq!(self.call(name, arguments), 0, "{name}{arguments:?}");
    }

    fn put(&mut self, bytes: impl AsRef<[u8]>) -> [i64; 2] {
        let (at, bytes) = (self.top, bytes.as_ref());
        self.memory[at as usize..][..bytes.len()].copy_from_slice(bytes);
        self.top += bytes.len() as i64;
        [at, bytes.len() as i64]
    }

    fn vectors(&mut self, buffers: &[[i64; 2]]) -> i64 {
        self.put(buffers.iter().flatten().flat_map(|&word| (word as u32).to_le_bytes()).collect::<Vec<_>>())[0]
    }

    fn number(&self, at: i64, bytes: usize) -> i64 {
        self.memory[at as usize..][..bytes].iter().rev().fold(0, |high, &byte| high << 8 | i64::from(byte))
    }

    fn text(&self, at: i64, length: i64) -> String {
        String::from_utf8_lossy(&self.memory[at as usize..][..length as usize]).into_owned()
    }

    fn open_in(&mut self, folder: i64, lookup: i64, path: &str, how: i64, rights: i64) -> Result<i64, i64> {
        let [at, length] = self.put(path);
        match self.call("path_open", &[folder, lookup, at, length, how, rights, 0, 0, OUT]) {
            0 => Ok(self.number(OUT, 4)),
            errno => Err(errno),
        }
    }

    fn open(&mut self, path: &str, how: i64, rights: i64) -> Result<i64, i64> {
        self.open_in(ROOT, FOLLOW, path, how, rights)
    }

    fn on_path(&mut self, name: &str, path: &str) -> i64 {
        let [at, length] = self.put(path);
        match name {
            "path_filestat_get" => self.call(name, &[ROOT, FOLLOW, at, length, OUT]),
            "path_filestat_set_times" => self.call(name, &[ROOT, FOLLOW, at, length, 0, 0, 0b101]),
            "path_readlink" => self.call(name, &[ROOT, at, length, 8, 100, OUT]),
            _ => self.call(name, &[ROOT, at, length]),
        }
    }

    fn on_paths(&mut self, name: &str, old: &str, new: &str) -> i64 {
        let ([old, old_length], [new, new_length]) = (self.put(old), self.put(new));
        match name {
            "path_link" => self.call(name, &[ROOT, 0, old, old_length, ROOT, new, new_length]),
            "path_symlink" => self.call(name, &[old, old_length, ROOT, new, new_length]),
            _ => self.call(name, &[ROOT, old, old_length, ROOT, new, new_length]),
        }
    }

    /// The whole entries of one `fd_readdir`, each with its type and the next cookie, and whether more may follow.
    fn list(&mut self, fd: i64, room: i64, cookie: i64) -> (Vec<(String, i64, i64)>, bool) {
        self.ok("fd_readdir", &[fd, 8, room, cookie, OUT]);
        let (mut entries, mut at, end) = (Vec::new(), 8, 8 + self.number(OUT, 4));
        while at + 24 <= end && at + 24 + self.number(at + 16, 4) <= end {
            let length = self.number(at + 16, 4);
            entries.push((self.text(at + 24, length), self.number(at + 20, 1), self.number(at, 8)));
            at += 24 + length;
        }
        (entries, end == 8 + room)
    }

    /// Polls `[userdata, tag, clock or fd, timeout, flags]`, and gives `[userdata, error, type, nbytes]`.
    fn poll(&mut self, wanted: &[[i64; 5]]) -> Vec<[i64; 4]> {
        let words = wanted.iter().flat_map(|&[data, tag, id, timeout, flags]| [data, tag, id, timeout, 0, flags]);
        let [at, _] = self.put(words.flat_map(i64::to_le_bytes).collect::<Vec<_>>());
        self.ok("poll_oneoff", &[at, 8, wanted.len() as i64, OUT]);
        let event = |at| [(0, 8), (8, 2), (10, 1), (16, 8)].map(|(offset, bytes)| self.number(at + offset, bytes));
        (0..self.number(OUT, 4)).map(|index| event(8 + 32 * index)).collect()
    }
}

#[test]
fn only_the_calls_that_are_asked_for_are_added_and_each_once() {
    let mut module = Module::new();
    let mut wasi = Wasi::new(&mut module, None);
    let first = wasi.function(&mut module, "fd_write");
    assert!(first.is_some() && wasi.function(&mut module, "fd_write") == first);
    assert_eq!(wasi.function(&mut module, "fd_wrote"), None);
    assert!(module.find_function("wasi.path_open").is_none() && module.find_function("wasi.open").is_none());
}

#[test]
fn a_guest_has_its_arguments_and_only_the_variables_granted() {
    let (mut g, _sandbox) = start();
    let environment = format!("A=1=2\0PATH={}\0", std::env::var("PATH").unwrap());
    for (kind, text, second) in [("args", "app\0x y\0", 4), ("environ", &environment, 6)] {
        g.ok(&format!("{kind}_sizes_get"), &[0, 4]);
        assert_eq!([g.number(0, 4), g.number(4, 4)], [2, text.len() as i64]);
        g.ok(&format!("{kind}_get"), &[0, 100]);
        assert_eq!((g.number(0, 4), g.number(4, 4), &*g.text(100, text.len() as i64)), (100, 100 + second, text));
    }
    let name = format!("{}/granted", g.link.display());
    g.ok("fd_prestat_get", &[ROOT, OUT]);
    assert_eq!([g.number(OUT, 1), g.number(OUT + 4, 4)], [0, name.len() as i64]);
    g.ok("fd_prestat_dir_name", &[ROOT, OUT, name.len() as i64]);
    assert_eq!(g.text(OUT, name.len() as i64), name);
    assert_eq!(g.call("fd_prestat_dir_name", &[ROOT, OUT, name.len() as i64 - 1]), NAMETOOLONG);
    assert_eq!([1, 4, -1].map(|fd| g.call("fd_prestat_get", &[fd, OUT])), [BADF; 3]);
}

#[test]
fn clocks_tell_the_time_and_random_bytes_differ() {
    let (mut g, _sandbox) = start();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
    let before = now();
    g.ok("clock_time_get", &[0, 0, OUT]);
    assert!((before..=now()).contains(&g.number(OUT, 8)));
    for clock in 0..4 {
        g.ok("clock_res_get", &[clock, OUT]);
        assert!((1..=1_000_000_000).contains(&g.number(OUT, 8)));
    }
    assert_eq!([4, -2].map(|clock| g.call("clock_time_get", &[clock, 0, OUT])), [INVAL; 2]);
    g.ok("random_get", &[0, 1024]);
    assert_eq!((0..128).map(|index| g.number(8 * index, 8)).collect::<BTreeSet<_>>().len(), 128);
    g.ok("sched_yield", &[]);
    assert_eq!([g.call("sock_accept", &[ROOT, 0, OUT]), g.call("proc_raise", &[9])], [NOSYS; 2]);
}

#[test]
fn files_are_read_written_and_resized() {
    let (mut g, sandbox) = start();
    let fd = g.open("file", 0, READ | WRITE).unwrap();
    let (pieces, places) = ([g.put("ab"), g.put(""), g.put("c")], [[100, 1], [200, 9]]);
    let (pieces, places) = (g.vectors(&pieces), g.vectors(&places));
    g.ok("fd_seek", &[fd, -4, 2, OUT]);
    assert_eq!(g.number(OUT, 8), 6);
    g.ok("fd_read", &[fd, places, 2, OUT]);
    assert_eq!((g.number(OUT, 4), g.text(100, 1) + &g.text(200, 3)), (4, "6789".to_owned()));
    g.ok("fd_write", &[fd, pieces, 3, OUT]);
    g.ok("fd_pwrite", &[fd, pieces, 1, 1, OUT]);
    g.ok("fd_pread", &[fd, places, 1, 2, OUT]);
    g.ok("fd_tell", &[fd, OUT]);
    assert_eq!((g.number(OUT, 8), &*g.text(100, 1), &*sandbox.read("granted/file")), (13, "b", "0ab3456789abc"));
    assert_eq!([g.call("fd_seek", &[fd, 0, 3, OUT]), g.call("fd_seek", &[fd, -1, 0, OUT])], [INVAL; 2]);

    g.ok("fd_filestat_set_size", &[fd, 2]);
    g.ok("fd_fdstat_set_flags", &[fd, 1]);
    g.ok("fd_seek", &[fd, 0, 0, OUT]);
    g.ok("fd_write", &[fd, pieces, 1, OUT]);
    g.ok("fd_sync", &[fd]);
    g.ok("fd_datasync", &[fd]);
    g.ok("fd_advise", &[fd, 0, 4, 1]);
    assert_eq!(sandbox.read("granted/file"), "0aab");
    g.ok("fd_fdstat_get", &[fd, OUT]);
    assert_eq!([g.number(0, 1), g.number(2, 2), g.number(8, 8) & (READ | WRITE)], [4, 1, READ | WRITE]);

    let reader = g.open("file", 0, READ).unwrap();
    assert_eq!(g.call("fd_write", &[reader, pieces, 1, OUT]), BADF);
    g.ok("fd_renumber", &[reader, fd]);
    assert_eq!([g.call("fd_write", &[fd, pieces, 1, OUT]), g.call("fd_close", &[reader])], [BADF; 2]);
    assert_eq!(g.open("file", CREAT | EXCL, WRITE), Err(EXIST));
    assert_eq!(g.open("file", DIRECTORY, READ), Err(NOTDIR));
    assert_eq!(g.open("sub", 0, WRITE), Err(ISDIR));
    assert_eq!(g.open("file", TRUNC, WRITE), Ok(reader));
    assert_eq!(sandbox.read("granted/file"), "");
}

#[test]
fn a_files_status_is_the_hosts() {
    let (mut g, sandbox) = start();
    let (fd, [path, length]) = (g.open("file", 0, READ).unwrap(), g.put("file"));
    g.ok("fd_filestat_set_times", &[fd, 5_000_000_000, 7, 0b0001]);
    g.ok("path_filestat_set_times", &[ROOT, 0, path, length, 7, 6_000_000_000, 0b0100]);
    assert_eq!(g.call("fd_filestat_set_times", &[fd, 0, 0, 0b1100]), INVAL);
    let host = fs::metadata(sandbox.path("granted/file")).unwrap();
    let changed = host.ctime() * 1_000_000_000 + host.ctime_nsec();
    let expected = [host.dev() as i64, host.ino() as i64, 4, 1, 10, 5_000_000_000, 6_000_000_000, changed];
    g.ok("fd_filestat_get", &[fd, 0]);
    g.ok("path_filestat_get", &[ROOT, 0, path, length, 64]);
    assert_eq!((0..16).map(|index| g.number(8 * index, 8)).collect::<Vec<_>>(), [expected; 2].concat());
}

#[test]
fn names_are_made_moved_and_removed() {
    let (mut g, sandbox) = start();
    assert_eq!(g.on_path("path_create_directory", "sub//new//"), 0);
    assert_eq!(g.on_paths("path_rename", "file", "sub/../sub/new/moved"), 0);
    assert_eq!(g.on_paths("path_link", "sub/new/moved", "hard"), 0);
    assert_eq!(g.on_paths("path_symlink", "../hard", "sub/soft"), 0);
    assert_eq!(sandbox.read("granted/sub/soft"), "0123456789");
    assert_eq!(g.on_path("path_readlink", "sub/soft"), 0);
    assert_eq!(g.text(8, g.number(OUT, 4)), "../hard");
    assert_eq!(["hard", "none"].map(|path| g.on_path("path_readlink", path)), [INVAL, NOENT]);
    assert!(g.open("sub/soft", 0, READ).is_ok());
    assert_eq!(g.open_in(ROOT, 0, "sub/soft", 0, READ), Err(LOOP));

    assert_eq!(g.on_path("path_remove_directory", "sub/new"), NOTEMPTY);
    assert_eq!(["sub", "hard/", ""].map(|path| g.on_path("path_unlink_file", path)), [ISDIR, NOTDIR, NOENT]);
    assert_eq!(g.on_path("path_unlink_file", "sub/new/moved"), 0);
    assert_eq!(g.on_path("path_remove_directory", "sub/new/"), 0);
    assert!(!sandbox.path("granted/sub/new").exists());
    assert_eq!(g.on_path("path_unlink_file", "hard\0x"), INVAL);
    assert_eq!(g.on_path("path_unlink_file", &"a/".repeat(2048)), NAMETOOLONG);
}

#[test]
fn a_folder_is_listed_in_pieces_even_as_it_empties() {
    let (mut g, sandbox) = start();
    let names: BTreeSet<String> = (0..300).map(|index| format!("name-{index}")).collect();
    names.iter().for_each(|name| sandbox.write(&format!("granted/many/{name}"), ""));
    let fd = g.open("many", DIRECTORY, READ).unwrap();
    let (first, _) = g.list(fd, 1000, 0);
    assert_eq!(g.list(fd, 1000, first[4].2).0[..5], first[5..10]);

    let (mut seen, mut cookie, mut is_more) = (Vec::new(), 0, true);
    while is_more {
        let entries;
        (entries, is_more) = g.list(fd, 100, cookie);
        for (name, kind, next) in entries {
            assert_eq!(kind, if name.starts_with('.') { 3 } else { 4 });
            if kind == 4 {
                fs::remove_file(sandbox.path("granted/many").join(&name)).unwrap();
                seen.push(name);
            }
            cookie = next;
        }
    }
    seen.sort();
    assert_eq!(seen, Vec::from_iter(names));
}

#[test]
fn no_path_leads_out_of_the_folder() {
    let (mut g, sandbox) = start();
    sandbox.write("outer/kept", "");
    fs::create_dir(sandbox.path("outer/empty")).unwrap();
    symlink("kept", sandbox.path("outer/link")).unwrap();
    symlink("../outer", sandbox.path("granted/relative")).unwrap();
    symlink(sandbox.path("outer"), sandbox.path("granted/absolute")).unwrap();
    assert_eq!(g.on_paths("path_symlink", "../../outer", "sub/own"), 0);

    let outer = sandbox.path("outer").display().to_string();
    for way in ["../outer", "sub/../../outer", "../granted/../outer", &outer, "relative", "absolute", "sub/own"] {
        let [kept, empty, link, new] = ["kept", "empty", "link", "new"].map(|name| format!("{way}/{name}"));
        let errors = [
            g.open(&kept, TRUNC, WRITE).unwrap_err(),
            g.open(&new, CREAT, WRITE).unwrap_err(),
            g.open(way, DIRECTORY, READ).unwrap_err(),
            g.open_in(ROOT, 0, &format!("{way}/"), 0, READ).unwrap_err(),
            g.on_path("path_filestat_get", way),
            g.on_path("path_filestat_set_times", way),
            g.on_path("path_readlink", &link),
            g.on_path("path_create_directory", &new),
            g.on_path("path_remove_directory", &empty),
            g.on_path("path_unlink_file", &kept),
            g.on_paths("path_rename", &kept, "taken"),
            g.on_paths("path_rename", "file", &new),
            g.on_paths("path_link", &kept, "taken"),
            g.on_paths("path_link", &format!("{way}/"), "taken"),
            g.on_paths("path_link", "file", &new),
            g.on_paths("path_symlink", "file", &new),
        ];
        assert_eq!(errors, [NOTCAPABLE; 16], "{way}");
    }
    // As a last name, neither `..` nor a link before a slash is followed.
    for path in ["..", "../", "relative/"] {
        assert_ne!(g.on_path("path_remove_directory", path), 0);
        assert_ne!(g.on_paths("path_rename", path, "taken"), 0);
    }
    symlink("../outer/new", sandbox.path("granted/dangling")).unwrap();
    assert_eq!(g.open("dangling", CREAT, WRITE), Err(NOTCAPABLE));
    assert_eq!(g.on_paths("path_symlink", &outer, "new"), NOTCAPABLE);
    let ([old, old_length], [new, new_length]) = (g.put("relative"), g.put("taken"));
    assert_eq!(g.call("path_link", &[ROOT, FOLLOW, old, old_length, ROOT, new, new_length]), INVAL);
    let sub = g.open("sub", DIRECTORY, READ).unwrap();
    assert_eq!(g.open_in(sub, FOLLOW, "../file", 0, READ), Err(NOTCAPABLE));
    assert_eq!(fs::read_dir(sandbox.path("outer")).unwrap().count(), 3);
    assert!(!sandbox.path("granted/taken").exists());
}

#[test]
fn the_hosts_descriptors_are_out_of_reach() {
    let (mut g, sandbox) = start();
    let secret = fs::File::open(sandbox.path("secret")).unwrap();
    let (fd, place) = (i64::from(std::os::fd::AsRawFd::as_raw_fd(&secret)), g.vectors(&[[100, 4]]));
    assert_eq!([fd.max(4), 1 << 14, -100].map(|fd| g.call("fd_read", &[fd, place, 1, OUT])), [BADF; 3]);
    assert_eq!([0, -100].map(|fd| g.open_in(fd, FOLLOW, "secret", 0, READ)), [Err(BADF); 2]);
    assert_eq!(
        [g.call("fd_fdstat_set_flags", &[2, 0]), g.call("fd_filestat_set_times", &[2, 0, 0, 0])],
        [NOTSUP, BADF]
    );
}

#[test]
fn every_pointer_is_tested_before_anything_happens() {
    let (mut g, sandbox) = start();
    let (fd, [file, four], [new, _]) = (g.open("file", 0, READ | WRITE).unwrap(), g.put("file"), g.put("anew"));
    let (vector, name) = (g.vectors(&[[file, four]]), g.link.as_os_str().len() as i64 + 8);
    /// The index of each pointer among the arguments, and the bytes behind it.
    type Pointers<'a> = &'a [(usize, i64)];
    let cases: [(&str, &[i64], Pointers<'_>); 27] = [
        ("args_get", &[0, 0], &[(0, 8), (1, 8)]),
        ("args_sizes_get", &[0, 0], &[(0, 4), (1, 4)]),
        ("environ_get", &[0, 0], &[(0, 8), (1, 6)]),
        ("environ_sizes_get", &[0, 0], &[(0, 4), (1, 4)]),
        ("clock_res_get", &[0, 0], &[(1, 8)]),
        ("clock_time_get", &[0, 0, 0], &[(2, 8)]),
        ("random_get", &[0, 9], &[(0, 9)]),
        ("poll_oneoff", &[0, 0, 2, 0], &[(0, 96), (1, 64), (3, 4)]),
        ("fd_prestat_get", &[ROOT, 0], &[(1, 8)]),
        ("fd_prestat_dir_name", &[ROOT, 0, name], &[(1, name)]),
        ("fd_read", &[fd, vector, 1, 0], &[(1, 8), (3, 4)]),
        ("fd_write", &[fd, vector, 1, 0], &[(1, 8), (3, 4)]),
        ("fd_pread", &[fd, vector, 1, 0, 0], &[(1, 8), (4, 4)]),
        ("fd_pwrite", &[fd, vector, 1, 0, 0], &[(1, 8), (4, 4)]),
        ("fd_seek", &[fd, 1, 0, 0], &[(3, 8)]),
        ("fd_tell", &[fd, 0], &[(1, 8)]),
        ("fd_readdir", &[ROOT, 0, 50, 0, 0], &[(1, 50), (4, 4)]),
        ("fd_fdstat_get", &[fd, 0], &[(1, 24)]),
        ("fd_filestat_get", &[fd, 0], &[(1, 64)]),
        ("path_open", &[ROOT, 0, new, 4, CREAT, WRITE, 0, 0, 0], &[(2, 4), (8, 4)]),
        ("path_filestat_get", &[ROOT, 0, file, 4, 0], &[(2, 4), (4, 64)]),
        ("path_filestat_set_times", &[ROOT, 0, file, 4, 0, 0, 0], &[(2, 4)]),
        ("path_readlink", &[ROOT, file, 4, 0, 9, 0], &[(1, 4), (3, 9), (5, 4)]),
        ("path_unlink_file", &[ROOT, file, 4], &[(1, 4)]),
        ("path_rename", &[ROOT, file, 4, ROOT, new, 4], &[(1, 4), (4, 4)]),
        ("path_link", &[ROOT, 0, file, 4, ROOT, new, 4], &[(2, 4), (5, 4)]),
        ("path_symlink", &[file, 4, ROOT, new, 4], &[(0, 4), (3, 4)]),
    ];
    let before = g.memory.clone();
    for (call, arguments, pointers) in cases {
        for (index, bad) in pointers.iter().flat_map(|&(index, bytes)| [(index, MEMORY - bytes + 1), (index, -1)]) {
            let mut arguments = arguments.to_vec();
            arguments[index] = bad;
            assert_eq!(g.call(call, &arguments), FAULT, "{call}{arguments:?}");
        }
    }
    assert!(g.memory == before);
    for buffer in [[MEMORY - 3, 4], [-1, 2], [2, -1]] {
        let vectors = g.vectors(&[[file, four], buffer]);
        assert_eq!(g.call("fd_write", &[fd, vectors, 2, OUT]), FAULT);
    }
    // These counts would wrap to small sizes in 32 bits.
    assert_eq!([g.call("fd_read", &[fd, 0, 1 << 29, 0]), g.call("poll_oneoff", &[0, 0, 1 << 28, 0])], [FAULT; 2]);
    g.ok("fd_tell", &[fd, MEMORY - 8]);
    assert_eq!((g.number(MEMORY - 8, 8), &*sandbox.read("granted/file")), (0, "0123456789"));
    assert!(!sandbox.path("granted/anew").exists());
}

#[test]
fn a_poll_reports_what_is_due() {
    let (mut g, _sandbox) = start();
    let (fd, never, began) = (g.open("file", 0, READ).unwrap(), [9, 0, 1, -1, 0], Instant::now());
    assert_eq!(g.poll(&[never, [7, 0, 1, 20_000_000, 0]]), [[7, 0, 0, 0]]);
    assert!(began.elapsed() >= Duration::from_millis(20));
    // As an absolute time, thirty years are long past.
    assert_eq!(g.poll(&[[7, 0, 0, 1 << 60, 1], never]), [[7, 0, 0, 0]]);
    assert_eq!(g.poll(&[never, [5, 1, fd, 0, 0], [6, 2, fd, 0, 0]]), [[5, 0, 1, 10], [6, 0, 2, 0]]);
    let errors = g.poll(&[never, [1, 1, 99, 0, 0], [2, 0, 8, -1, 0], [3, 3, fd, 0, 0]]);
    assert_eq!(errors, [[1, BADF, 1, 0], [2, INVAL, 0, 0], [3, INVAL, 3, 0]]);
    assert_eq!(g.call("poll_oneoff", &[0, 0, 0, OUT]), INVAL);
}
