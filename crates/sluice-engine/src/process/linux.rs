//! The table of processes on Linux, read from `/proc`.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use sluice_core::digest::Digest;

use super::{Process, ProcessId, own_pid};

/// Start times and sessions count from boot, so they are offset by a number that is new at each boot.
static BOOT: LazyLock<u64> = LazyLock::new(|| {
    let [a, b, c, d, e, f, ..] = Digest::of(fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()).to_bytes();
    u64::from_be_bytes([0, 0, a, b, c, d, e, f])
});

pub fn process(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes before these, in brackets, and may hold any bytes.
    let fields: Vec<&str> =
        str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace().collect();
    let since_boot = |index: usize| Some(*BOOT + fields.get(index)?.parse::<u64>().ok()?);
    let id = ProcessId { pid, started: since_boot(19)?, session: since_boot(3)? };
    Some(Process { id, parent: fields[1].parse().ok()?, group: fields[2].parse().ok()?, zombie: fields[0] == "Z" })
}

pub fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect()
}

pub fn environment(pid: i32) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()).into_owned()
}

/// Makes this process the parent of any descendant whose own parent ends.
pub fn adopt_orphans() {
    LazyLock::force(&CHILDREN);
}

/// The kernel hands orphans to the main thread.
static CHILDREN: LazyLock<Option<File>> = LazyLock::new(|| {
    let list = File::open(format!("/proc/self/task/{}/children", own_pid())).ok()?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok().map(|()| list)
});

/// Children of this process, among them every orphan that it adopted, or `None` if the kernel does not list them.
pub fn children() -> Option<Vec<i32>> {
    let (file, mut list, mut page) = (CHILDREN.as_ref()?, String::new(), [0; 4096]);
    loop {
        let length = file.read_at(&mut page, list.len() as u64).ok()?;
        list.push_str(str::from_utf8(&page[..length]).ok()?);
        if length < page.len() / 2 {
            return Some(list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect());
        }
    }
}

/// glibc keeps what a large sweep has freed, unless it is told not to.
#[allow(unsafe_code)]
pub fn return_memory() {
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    #[cfg(target_env = "gnu")]
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
