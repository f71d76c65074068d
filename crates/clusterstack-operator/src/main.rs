fn main() -> std::process::ExitCode {
    reconcile_core::main::<clusterstack_operator::ClusterStackOperator>()
}
