//! Moves the keeper into namespaces of its own: users, files, processes, network, IPC and host name.

use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use rustix::process::{self, WaitOptions};

use super::mounts::{self, HOST_NAME, USER, checked};
use crate::protocol::Jailed;
use crate::worker::system::linux::wall;

/// Returns in a new process, which is the first of the namespaces. This one only waits for that, and exits.
pub(super) fn enter(jailed: &Jailed) -> io::Result<()> {
    use libc::{CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER, CLONE_NEWUTS};
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let all = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    // SAFETY: the call takes no pointer.
    checked("unshare", unsafe { libc::unshare(all) })?;
    let maps = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{USER} {user} 1")),
        ("gid_map", format!("{USER} {group} 1")),
    ];
    for (name, text) in maps {
        let written = std::fs::write(format!("/proc/self/{name}"), text);
        written.map_err(|error| io::Error::other(format!("{name}: {error}")))?;
    }

    // SAFETY: this process has one thread, so its child can go on as it would.
    if checked("fork", unsafe { libc::fork() })? != 0 {
        let _ = process::wait(WaitOptions::empty());
        std::process::exit(0);
    }
    wall::die_with_parent();
    // SAFETY: the pointer and the length are those of one string.
    checked("sethostname", unsafe { libc::sethostname(HOST_NAME.as_ptr().cast(), HOST_NAME.len()) })?;
    start_loopback()?;
    mounts::replace_root(jailed)
}

fn start_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let configure = |name: &[u8], command: libc::c_ulong, value| {
        let mut request = libc::ifreq { ifr_name: [0; libc::IFNAMSIZ], ifr_ifru: value };
        for (place, byte) in request.ifr_name.iter_mut().zip(name) {
            *place = *byte as libc::c_char;
        }
        // SAFETY: the request has the layout that both commands read.
        checked("loopback", unsafe { libc::ioctl(socket.as_raw_fd(), command as _, &raw const request) })
    };
    let ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
    configure(b"lo", libc::SIOCSIFFLAGS, libc::__c_anonymous_ifr_ifru { ifru_flags })?;
    // Without a second address glibc takes the machine to lack IPv4, and may refuse to look up `localhost`.
    let sa_data = [0, 0, 127, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0];
    let ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as libc::sa_family_t, sa_data };
    configure(b"lo:1", libc::SIOCSIFADDR, libc::__c_anonymous_ifr_ifru { ifru_addr })?;
    Ok(())
}
