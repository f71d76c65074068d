fn main() -> std::process::ExitCode {
    reconcile_core::main::<machine_operator::MachineOperator>()
}
