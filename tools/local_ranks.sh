#!/bin/sh
# Runs a command as the ranks of an Open MPI job on this machine alone, through shared memory. It works as root, with
# more ranks than cores, and with no ssh.
#
#   local_ranks.sh COUNT [MPIRUN_OPTION...] COMMAND...
set -eu
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm
# Containers often forbid one process to read another's memory.
export OMPI_MCA_btl_vader_single_copy_mechanism=none
exec mpirun --oversubscribe --bind-to none -n "$@"
