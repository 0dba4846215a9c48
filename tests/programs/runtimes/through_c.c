// Managed.java's native method. It declares the little of JNI that it uses, to need no JDK.
enum {
	GET_STATIC_METHOD_ID = 113,
	CALL_STATIC_VOID_METHOD = 141,
};

typedef void *find_method(void *environment, void *class, const char *name, const char *signature);
typedef void call_method(void *environment, void *class, void *method, ...);

void Java_Managed_throughC(void ***environment, void *class)
{
	void *method = ((find_method *)(*environment)[GET_STATIC_METHOD_ID])(environment, class,
									     "burnAll", "()V");
	((call_method *)(*environment)[CALL_STATIC_VOID_METHOD])(environment, class, method);
	__asm__ volatile(""); // so that this is no tail call
}
