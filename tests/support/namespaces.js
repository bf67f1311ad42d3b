/** Runs the command that follows as an ordinary user, in a user namespace that has been allowed no more of them. */
export const WITHOUT_NAMESPACES = [
  ..."unshare --user --map-root-user sh -ec".split(" "),
  'echo 1 > /proc/sys/user/max_user_namespaces; exec unshare --map-user=1000 --map-group=1000 "$@"',
  "sh",
];
