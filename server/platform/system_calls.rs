//! The sandbox's seccomp filter. A read-only mount does not keep a program from connecting to a socket there, such as Docker's or an
//! editor's. So the only sockets are those of the sandbox's own network, and connected pairs of streams.

const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const IF_EQUAL: u16 = 0x15;
const IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;

/// Places in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const SECOND_ARGUMENT: u32 = 24;

const ALLOW: u32 = 0x7fff_0000;
const FAIL_WITH: u32 = 0x0005_0000;
const ENOSYS: u32 = 38;
const EAFNOSUPPORT: u32 = 97;

const AF_INET: u32 = 2;
const AF_INET6: u32 = 10;
const AF_NETLINK: u32 = 16;
const SOCK_STREAM: u32 = 1;
const SOCK_SEQPACKET: u32 = 5;
const SOCKET_TYPE_BITS: u32 = 0xf;

/// It can make sockets without the system call.
const IO_URING_SETUP: u32 = 425;
/// From here on, the calls of x32 programs.
const OTHER_NUMBERING: u32 = 0x4000_0000;

/// As bubblewrap reads it. `None` where the numbers are not known.
pub fn filter() -> Option<Vec<u8>> {
    let (architecture, socket, socket_pair) = match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => (0xc000_003e, 41, 53),
        ("linux", "aarch64") => (0xc000_00b7, 198, 199),
        _ => return None,
    };
    // A jump names the step to go to, or is 0 for the next.
    let [of_pair, allow, no_family, no_call] = [10, 16, 15, 17];
    let steps: [(u16, u32, usize, usize); 18] = [
        (LOAD, ARCHITECTURE, 0, 0),
        (IF_EQUAL, architecture, 0, no_call),
        (LOAD, NUMBER, 0, 0),
        (IF_AT_LEAST, OTHER_NUMBERING, no_call, 0),
        (IF_EQUAL, IO_URING_SETUP, no_call, 0),
        (IF_EQUAL, socket, 0, of_pair),
        (LOAD, FIRST_ARGUMENT, 0, 0),
        (IF_EQUAL, AF_INET, allow, 0),
        (IF_EQUAL, AF_INET6, allow, 0),
        (IF_EQUAL, AF_NETLINK, allow, no_family),
        (IF_EQUAL, socket_pair, 0, allow),
        (LOAD, SECOND_ARGUMENT, 0, 0),
        (AND, SOCKET_TYPE_BITS, 0, 0),
        (IF_EQUAL, SOCK_STREAM, allow, 0),
        (IF_EQUAL, SOCK_SEQPACKET, allow, 0),
        (RETURN, FAIL_WITH | EAFNOSUPPORT, 0, 0),
        (RETURN, ALLOW, 0, 0),
        (RETURN, FAIL_WITH | ENOSYS, 0, 0),
    ];
    let encode = |(at, (code, value, if_so, if_not)): (usize, (u16, u32, usize, usize))| {
        let jumps = [if_so, if_not].map(|step| step.saturating_sub(at + 1) as u8);
        [&code.to_ne_bytes()[..], &jumps, &value.to_ne_bytes()].concat()
    };
    Some(steps.into_iter().enumerate().flat_map(encode).collect())
}
