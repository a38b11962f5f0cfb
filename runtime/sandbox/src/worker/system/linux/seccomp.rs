//! Builds and installs seccomp filters. A filter binds this thread, and all that it starts, for good.

use std::collections::BTreeMap;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::c_long;
use seccompiler::{
    BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// A set of system calls, some of which belong to it only with certain arguments.
pub(super) struct Calls(BTreeMap<c_long, Vec<SeccompRule>>);

impl Calls {
    /// These calls, with any arguments.
    pub(super) fn of(calls: &[c_long]) -> Self {
        Self(calls.iter().map(|call| (*call, Vec::new())).collect())
    }

    /// Adds `call` for the cases in which the low 32 bits of its argument at `index`, under `mask`, are `value`.
    pub(super) fn add_if(&mut self, call: c_long, index: u8, mask: u32, value: u32) -> Result<(), Error> {
        let is_equal = SeccompCmpOp::MaskedEq(mask.into());
        let condition = SeccompCondition::new(index, SeccompCmpArgLen::Dword, is_equal, value.into())?;
        self.0.entry(call).or_default().push(SeccompRule::new(vec![condition])?);
        Ok(())
    }

    /// Adds `call` for the cases in which the low 32 bits of its argument at `index` are not `value`.
    pub(super) fn add_unless(&mut self, call: c_long, index: u8, value: u32) -> Result<(), Error> {
        let condition = SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, value.into())?;
        self.0.entry(call).or_default().push(SeccompRule::new(vec![condition])?);
        Ok(())
    }

    /// Makes these calls wait for an answer from whoever holds the descriptor that is returned.
    /// The thread must have `no_new_privs` set.
    pub(super) fn ask_about(self) -> Result<OwnedFd, Error> {
        // Seccompiler has no such action, so the filter is compiled with another, which is then replaced.
        const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;
        let mut program = self.compile(SeccompAction::Trace(0), SeccompAction::Allow)?;
        for step in program.iter_mut().filter(|step| step.code == RETURN && step.k == libc::SECCOMP_RET_TRACE) {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
        let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
        // SAFETY: `filter` points at `program`, whose steps have the kernel's layout.
        let listener = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter) };
        if listener < 0 {
            return Err(Error::Seccomp(std::io::Error::last_os_error()));
        }
        // SAFETY: the call has just opened this descriptor, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
    }

    /// Makes every other call fail with ENOSYS. On that error libc falls back from `clone3`, whose
    /// flags a filter cannot read, to `clone`.
    pub(super) fn allow_only(self) -> Result<(), Error> {
        seccompiler::apply_filter(&self.allowing_only()?)
    }

    /// The filter of [`Self::allow_only`], to be installed later.
    pub(super) fn allowing_only(self) -> Result<BpfProgram, Error> {
        self.compile(SeccompAction::Allow, SeccompAction::Errno(libc::ENOSYS as u32))
    }

    /// Makes these calls succeed without doing anything.
    pub(super) fn ignore(self) -> Result<(), Error> {
        seccompiler::apply_filter(&self.ignoring()?)
    }

    /// The filter of [`Self::ignore`], to be installed later.
    pub(super) fn ignoring(self) -> Result<BpfProgram, Error> {
        self.compile(SeccompAction::Errno(0), SeccompAction::Allow)
    }

    /// A filter that makes these calls fail with `error`, to be installed later.
    pub(super) fn failing_with(self, error: i32) -> Result<BpfProgram, Error> {
        self.compile(SeccompAction::Errno(error as u32), SeccompAction::Allow)
    }

    fn compile(self, for_these: SeccompAction, for_others: SeccompAction) -> Result<BpfProgram, Error> {
        let filter = SeccompFilter::new(self.0, for_others, for_these, std::env::consts::ARCH.try_into()?)?;
        Ok(BpfProgram::try_from(filter)?)
    }
}
