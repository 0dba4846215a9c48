// Burns CPU under a known chain of calls: Shapes MILLISECONDS.
public class Shapes {
  static int sink;

  static void burn() {
    for (int i = 0; i < 20000; i++) sink = sink * 31 + i;
  }

  static void inner() {
    burn();
  }

  static void middle() {
    inner();
  }

  static void outer() {
    middle();
  }

  public static void main(String[] arguments) {
    // About 60 calls take a millisecond. Asking for the CPU time would load many classes.
    for (long left = 60 * Long.parseLong(arguments[0]); left > 0; left--) outer();
  }
}
